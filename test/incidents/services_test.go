//go:build kafka && unix

package incidents_test

import (
	"fmt"
	"net/http"
	"strings"
)

const fallBack = "id: ask, type: enrich-service, service: svc, answer-field: a, on-failure: fallback, fallback-answer: false"

func answerEchoes(s *scene) {
	s.send(0, 1)
	s.deploy(chain(strings.Replace(ask, "svc", "echo", 1)))
	s.contains(string(s.Await(s.out, 1)[0].Value), fmt.Sprintf(`[%q,"running-shoes","[redacted]"]`, tenant))
	s.contains(s.awaitWarning("answer-redacted"), "(1 so far)")
}

func credentialUnset(s *scene) {
	s.send(0, 20)
	s.deploy(chain(strings.Replace(ask, "svc", "unset", 1)))
	s.awaitWaiting("NOT_SET")
	s.deadLetters(0)

	s.api.Must(http.StatusOK, "POST /streams/"+s.name+"/redeploy", s.design(chain(strings.Replace(fallBack, "svc", "unset", 1))))
	s.contains(s.awaitWarning("service-down"), "NOT_SET")
	s.wantNumbers(0, 20)
}

func allDenied(s *scene) {
	s.answer(http.StatusUnauthorized)
	s.send(0, 20)
	s.deploy(chain(ask))
	s.awaitWaiting("check its credential")
	s.answer(http.StatusOK)
	s.wantNumbers(0, 20)
	s.deadLetters(0)
}

func oneDenied(s *scene) {
	s.status.Store(new(func(n int) int {
		if n == 0 {
			return http.StatusForbidden
		}
		return http.StatusOK
	}))
	s.send(0, 20)
	s.deploy(chain(ask))
	s.wantNumbers(1, 20)
	s.contains(s.deadLetters(1)[0], "403")
}

func noProgress(s *scene) {
	s.answer(http.StatusServiceUnavailable)
	s.send(0, 20)
	s.deploy(chain(ask))
	s.awaitWarning("no-progress")
	s.answer(http.StatusOK)
	s.wantNumbers(0, 20)
}

func mostRecordsFail(s *scene) {
	s.loadRows(1)
	s.answer(http.StatusUnprocessableEntity)
	s.send(0, 20)
	s.deploy(withRows(chain(join, fallBack, strings.Replace(ask, "id: ask", "id: again", 1))))
	for _, code := range []string{"mostly-misses", "mostly-fallback", "mostly-dead-letters"} {
		s.awaitWarning(code)
	}
}
