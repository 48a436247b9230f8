//go:build kafka && unix

package faults

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/garnish/garnish/test/harness"
)

func TestCredentialAppearsNowhere(t *testing.T) {
	t.Parallel()
	const marker = "MARKER"
	s := newScene(t, harness.Shared(t), atLeastOnce, 1)
	s.env = []string{"RISK_TOKEN=Bearer token-" + marker}
	s.settings["garnish.log.level"] = "debug"
	s.settings["garnish.services.risk.base-url"] = strings.Replace(s.scorer.url, "//", "//me:password-"+marker+"@", 1) + "/score?key=query-" + marker
	s.settings["garnish.services.risk.auth-header"], s.settings["garnish.services.risk.auth-value-env"] = "X-Token", "RISK_TOKEN"
	s.settings["garnish.services.risk.headers.X-Api-Key"] = "fixed-" + marker
	// The mapping fails on some answers, with a message that could quote them.
	s.ask["timeout"], s.ask["answer-mapping"] = "500ms", "value.id % 8 == 1 ? dyn(timestamp(answer.echo)) : answer"
	s.scorer.set(func(w http.ResponseWriter, r *http.Request, p payment) {
		_, password, _ := r.BasicAuth()
		echo := strings.Join([]string{r.Header.Get("X-Token"), r.Header.Get("X-Api-Key"), r.URL.RawQuery, password}, " ")
		if strings.Count(echo, marker) != 4 {
			t.Errorf("the service got only %q", echo)
		}
		switch p.ID % 8 {
		case 2:
			http.Error(w, echo, http.StatusUnauthorized)
		case 3:
			http.Error(w, echo, http.StatusServiceUnavailable)
		case 4:
			_, _ = io.WriteString(w, echo)
		case 5:
			http.Redirect(w, r, r.URL.String(), http.StatusTemporaryRedirect)
		case 6:
			connection, _, _ := http.NewResponseController(w).Hijack()
			_, _ = io.WriteString(connection, echo+"\r\n\r\n")
			_ = connection.Close()
		case 7:
			hang(w, r, p)
		default:
			_, _ = fmt.Fprintf(w, `{"echo":%q}`, echo)
		}
	})
	s.send(9, scored, 0)
	address := harness.FreeAddress(t)
	g := s.start("", "--listen", address)
	s.awaitTheEnd()
	places := map[string]string{"metrics": get(t, "http://"+address+"/metrics"), "readiness": get(t, "http://"+address+"/readyz")}
	s.wantWords(places["metrics"], s.name)
	s.takeOne().Stop()
	places["the log"] = g.Stdout() + g.Stderr()
	for topic, want := range map[string]int{s.out: 2, s.deadLetters(): 7} {
		records := s.kafka.Read(topic)
		if len(records) != want {
			t.Errorf("%s holds %d records, want %d", topic, len(records), want)
		}
		for _, r := range records {
			places[topic] += fmt.Sprintf("%s %s\n", r.Value, r.Headers)
		}
	}

	s.ask["on-failure"], s.settings["garnish.services.risk.base-url"] = "fail", "http://"+harness.FreeAddress(t)+"?key=query-"+marker
	s.send(1, scored, 0)
	g = s.start("")
	g.Wait()
	places["the error"] = g.Stderr()
	s.wantWords(g.Stderr(), "service 'risk': cannot be connected to")
	for place, text := range places {
		if strings.Contains(text, marker) {
			t.Errorf("%s shows a credential: %s", place, text)
		}
	}
}

func get(t *testing.T, url string) string {
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return string(body)
}
