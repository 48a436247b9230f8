//go:build kafka && unix

package incidents_test

import (
	"net/http"
	"strings"

	"github.com/garnish/garnish/internal/engine"
	"github.com/garnish/garnish/test/consoleclient"
	"github.com/garnish/garnish/test/harness"
)

func mapMoves(s *scene) {
	const cents = "id: cents, type: map, set: {amount: value.amount * 100}"
	before, after := once+chain(cents, repartition, ask), once+chain(repartition, cents, ask)
	redeploy := "POST /streams/" + s.name + "/redeploy"
	s.leaveWaiting(before, 10)
	s.contains(s.api.Must(http.StatusConflict, redeploy, s.design(after)).Body, "both before and after")
	s.do("stop")
	s.contains(s.finish(1, after), "both before and after", "--until-end")
	s.contains(s.finish(1, strings.ReplaceAll(before, "spread", "deal")), "would remove")

	s.answer(http.StatusOK)
	s.do("start")
	s.awaitNoLag()
	s.api.Must(http.StatusOK, redeploy, s.design(after))
	s.send(10, 20)
	for _, e := range s.wantNumbers(0, 20) {
		if e.Amount != 500 {
			s.t.Errorf("event %d has the amount %d", e.N, e.Amount)
		}
	}
}

func eventKeyChanges(s *scene) {
	s.loadRows(800)
	joinBy := func(key string) string {
		return withRows(chain("id: spread, type: enrich-table, table: rows, data-type: partitioned, on-miss: drop, event-key: " + key))
	}
	old := harness.Start(s.t, s.command(joinBy("amount"), "run"))
	old.AwaitLog("partitions assigned")
	harness.Start(s.t, s.command(joinBy("n"), "run")).AwaitLog("would re-key the internal topic")
	s.send(0, 400)
	s.Await(s.out, 400)
	old.Stop()
	s.send(400, 800)
	s.wantNumbers(0, 800)
}

func chainReadsChain(s *scene) {
	s.send(0, 5)
	s.deploy(strings.Replace(chain(), "NAME-out", "NAME-between", 1) +
		"  - {id: again, type: source, topic: NAME-between}\n  - {id: last, type: sink, from: again, topic: NAME-out}\n")
	s.wantNumbers(0, 5)
}

func noNodes(s *scene) {
	checked := harness.Run(s.t, 1, s.command("nodes: []", "check"))
	s.contains(checked.Stdout()+checked.Stderr(), "no-source")
	s.api.Must(http.StatusCreated, "PUT /streams/"+s.name, s.design("nodes: []"))
	s.contains(s.api.Must(http.StatusUnprocessableEntity, "POST /streams/"+s.name+"/deploy", "").Body, "no-source")
}

func twoConsoles(s *scene) {
	s.send(0, 5)
	s.deploy(chain())
	s.awaitNoLag()
	s.do("stop")

	_, url := serve(s.t, s.settings, s.site.env, s.name)
	other := consoleclient.Client{TB: s.t, URL: url}
	other.Must(http.StatusCreated, "PUT /streams/"+s.name, s.design(chain()))
	s.contains(other.Must(http.StatusOK, "POST /streams/"+s.name+"/deploy", "").Body, "shared-group")
	other.AwaitState(s.name, engine.Running)
	other.Must(http.StatusNoContent, "DELETE /streams/"+s.name, "")

	s.do("start")
	s.send(5, 10)
	s.awaitNoLag()
	s.wantNumbers(0, 10)
}
