package preview

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestEvaluate(t *testing.T) {
	const (
		rec     = `,"record":{"key":"k","value":{"ID":9007199254740993,"s":"a b"}}}`
		service = `{"node":{"type":"enrich-service","service":"jev","answer-field":"a","request":"value.s"}`
	)
	for question, want := range map[string][]string{
		`{"expression":"[key, value.ID]"` + rec:                      {`{"result":["k",9007199254740993],"notes":[],"missing-in-answer":[]}`},
		`{"expression":"value.ID"}`:                                  {`{"notes":[],"missing-in-answer":[]}`},
		`{"expression":"1 +\n)"}`:                                    {`"line":2,"column":1}`},
		`{"expression":"value.absent"` + rec:                         {`"error"`, "absent"},
		`{"expression":"answer.a"}`:                                  {`"error"`, "answer"},
		`{"expression":"answer.a","answer":null}`:                    {`{"notes":[],"missing-in-answer":[]}`},
		`{"expression":"answer.a","answer":{"b":1}}`:                 {`"missing-in-answer":["answer.a"]}`},
		`{"expression":"value.s","kind":"condition"` + rec:           {`"error"`},
		`{"expression":"key == 'k'","kind":"condition"` + rec:        {`"result":true`},
		`{"expression":"/x/{value.s}","kind":"template"` + rec:       {`"result":"/x/a%20b"`},
		`{"expression":"1","kind":"sum"}`:                            {"not one of"},
		`{}`:                                                         {"either an expression or a node"},
		service + `,"answer":7` + rec:                                {`"s":"a b","a":7}`, `"body":"a b"`, `"notes":["simulated answer"]`},
		service + rec:                                                {`"a":null`, `"notes":["no simulated answer"]`},
		service + `}`:                                                {"give a record"},
		`{"node":{"id":"input","type":"filter","where":false}` + rec: {`{"notes":["the record is dropped"]`},
		`{"node":{"type":"filter","wher":"true"}` + rec:              {`"message":"node 'node': `, "did you mean 'where'?"},
		`{"node":{"type":"filter","where":"value.x"}` + rec:          {`"message":"where: `},
		`{"node":{"where":"true"}` + rec:                             {`"error"`, "type"},
		`{"node":{"type":"source","topic":"a"}` + rec:                {"preview the design instead"},
		`{"node":7` + rec:                                            {"a node is an object"},
		`{"node":{"type":"repartition","key":"value.s"}` + rec:       {`"result":{"key":"a b"`},
		`{"node":{"type":"split","from":"x.y","branches":[{"name":"b","when":"true"}]}` + rec:                {`"branch":"b"`},
		`{"node":{"type":"enrich-table"},"rows":[{"value":{"key":"9007199254740993","data":{"p":1}}}]` + rec: {`"tags":{"p":1}`},
		`{"node":{"id":"rows","type":"enrich-table"}` + rec:                                                  {"for the key '9007199254740993'"},
	} {
		var q Question
		if err := json.Unmarshal([]byte(question), &q); err != nil {
			t.Fatal(question, err)
		}
		got := asJSON(t, Evaluate(t.Context(), q, nil))
		for _, part := range want {
			if !strings.Contains(got, part) {
				t.Errorf("%s:\ngot %s\nwithout %s", question, got, part)
			}
		}
	}
}
