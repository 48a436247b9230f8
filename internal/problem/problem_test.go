package problem

import "testing"

func TestNearest(t *testing.T) {
	known := []string{"where", "answer-field", "answer-mapping", "timeout"}
	for name, want := range map[string]string{
		"wher": "where", "answerField": "answer-field", "mapping": "answer-mapping", "TIMEOUT": "timeout", "colour": "",
	} {
		if got := Nearest(name, known); got != want {
			t.Errorf("Nearest(%q) = %q, want %q", name, got, want)
		}
	}
}

func TestListNamesEachErrorsPlace(t *testing.T) {
	list := List{
		{Severity: Warning, Message: "slow"},
		{Severity: Error, Node: "ask", Line: 4, Message: "no service"},
		{Severity: Error, Node: "out", Message: "node 'out' has no topic"},
	}
	if got, want := list.Error(), "line 4: node 'ask': no service; node 'out' has no topic"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if !HasErrors(list) || HasErrors(list[:1]) {
		t.Error("only errors block")
	}
}
