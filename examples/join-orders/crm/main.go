// Command crm is a stand-in for a service that knows the customers whom the table lacks.
// It prints a line for each call.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"net/http"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:8702", "the address to serve")
	flag.Parse()

	http.HandleFunc("GET /customers/{id}", func(w http.ResponseWriter, r *http.Request) {
		fmt.Println(r.URL)
		_ = json.NewEncoder(w).Encode(map[string]string{"name": "Customer " + r.PathValue("id"), "tier": "new"})
	})
	log.Fatal(http.ListenAndServe(*listen, nil))
}
