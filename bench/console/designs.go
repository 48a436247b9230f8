package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/garnish/garnish/internal/preview"
	"github.com/garnish/garnish/test/harness"
)

const (
	previewRecords = 20
	previewNodes   = 10
	idlePartitions = 3
)

// previewDesign has every type of node. It is JSON, as the designer sends it.
func previewDesign() string {
	var events, rows []string
	for i := range previewRecords {
		events = append(events, fmt.Sprintf(`{"key":"e-%d","value":{"id":"D-%[1]d","amount":%[1]d,"note":%q,"tags":{"site":"north"}}}`, i, strings.Repeat("x", 200)))
		rows = append(rows, fmt.Sprintf(`{"value":{"key":"D-%d","data":{"owner":"team-%[1]d"}}}`, i))
	}
	return `{"version":1,"name":"preview","nodes":[
{"id":"in","type":"source","topic":"in","samples":[` + strings.Join(events, ",") + `]},
{"id":"rows","type":"table","topic":"rows","samples":[` + strings.Join(rows, ",") + `]},
{"id":"keep","type":"filter","from":"in","where":"value.amount >= 0"},
{"id":"tag","type":"enrich-table","from":"keep","table":"rows","event-key":"id"},
{"id":"spread","type":"repartition","from":"tag","key":"value.id"},
{"id":"ask","type":"enrich-service","from":"spread","service":"risk","request":"{\"amount\": value.amount}","answer-field":"risk","answer-mapping":"answer.score","simulated-answer":{"score":0.5}},
{"id":"shape","type":"map","from":"ask","value":"{\"event\": value, \"weight\": value.amount * value.risk}"},
{"id":"route","type":"split","from":"shape","branches":[{"name":"high","when":"value.weight > 5"}]},
{"id":"high","type":"sink","from":"route.high","topic":"high"},
{"id":"low","type":"sink","from":"route.default","topic":"low"}]}`
}

func verifyPreview(reply []byte) error {
	var result preview.Result
	if err := json.Unmarshal(reply, &result); err != nil {
		return err
	}
	if len(result.Lines) != previewRecords || len(result.Totals) != previewNodes || result.Totals["tag"].Hit != previewRecords {
		return fmt.Errorf("the preview is wrong: %.500s", reply)
	}
	return nil
}

// deployIdleStreams gives each stream an input of its own. Half ask a service, and half follow a table.
func deployIdleStreams(ctx context.Context, c client, count int) error {
	kafka, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(*brokers, ",")...))
	if err != nil {
		return err
	}
	defer kafka.Close()
	admin, prefix := kadm.NewClient(kafka), harness.Name("idle")
	if _, err := admin.CreateTopic(ctx, 1, -1, map[string]*string{"cleanup.policy": new("compact")}, prefix+"-rows"); err != nil {
		return err
	}
	if _, err := c.do(ctx, "POST", "/topics/"+prefix+"-rows/load?key=id", "id,owner\nD-1,team\n"); err != nil {
		return err
	}
	for i := range count {
		name := fmt.Sprintf("%s-%d", prefix, i)
		if _, err := admin.CreateTopic(ctx, idlePartitions, -1, nil, name); err != nil {
			return err
		}
		enrich := "{id: enrich, type: enrich-service, from: in, service: risk, answer-field: risk}"
		if i%2 == 1 {
			enrich = "{id: rows, type: table, topic: " + prefix + "-rows}, {id: enrich, type: enrich-table, from: in, table: rows, event-key: id}"
		}
		design := fmt.Sprintf("version: 1\nname: %s\nnodes: [{id: in, type: source, topic: %[1]s}, %s, {id: out, type: sink, from: enrich, topic: %s-out}]", name, enrich, prefix)
		if _, err := c.do(ctx, "PUT", "/streams/"+name, design); err != nil {
			return err
		}
		if _, err := c.do(ctx, "POST", "/streams/"+name+"/deploy", ""); err != nil {
			return err
		}
	}
	return c.awaitRunning(ctx, count)
}
