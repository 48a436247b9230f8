document.getElementById("root")?.append("Garnish");
