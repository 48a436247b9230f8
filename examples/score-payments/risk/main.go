// Command risk is a slow stand-in for a risk service. It answers 429 beyond its quota.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"net/http"
	"sync/atomic"
	"time"
)

const (
	callsPerSecond = 50
	latency        = 300 * time.Millisecond
)

func main() {
	listen := flag.String("listen", "127.0.0.1:8701", "the address to serve")
	refused := flag.String("refuse", "", "a merchant whose payments get 422")
	flag.Parse()

	var calls atomic.Int64
	go func() {
		for range time.Tick(time.Second) {
			calls.Store(0)
		}
	}()
	http.HandleFunc("POST /merchants/{merchant}/score", func(w http.ResponseWriter, r *http.Request) {
		if calls.Add(1) > callsPerSecond {
			log.Print("over the quota")
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		time.Sleep(latency)
		var payment struct{ Amount float64 }
		switch {
		case json.NewDecoder(r.Body).Decode(&payment) != nil, r.PathValue("merchant") == *refused:
			w.WriteHeader(http.StatusUnprocessableEntity)
		case payment.Amount >= 1000:
			fmt.Fprint(w, `{"score": 0.9}`)
		default:
			fmt.Fprint(w, `{"score": 0.1}`)
		}
	})
	log.Fatal(http.ListenAndServe(*listen, nil))
}
