package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/garnish/garnish/internal/expr"
	"github.com/garnish/garnish/internal/problem"
	"github.com/garnish/garnish/internal/record"
	"github.com/garnish/garnish/internal/service"
)

func enrichServiceKind() Kind {
	return Kind{
		Type: "enrich-service", Title: "Enrich from a service", Group: groupStateless, TakesInput: true,
		Description: "Sends one request for each record to a service that the operator has declared, and stores the answer in a field of the value. " +
			"A value that is not an object is first wrapped as `{\"value\": …}`. A tombstone passes with no call.",
		blank: func() Settings { return new(EnrichService) },
	}
}

// EnrichService adds a service's answer to each record.
type EnrichService struct {
	Scope
	Batching
	Service string
	Request Expression
	Path    Template
	Headers []Named[string]
	// AnswerPath counts if AnswerField is empty.
	AnswerField   string
	AnswerPath    record.Path
	AnswerMapping Expression
	// SimulatedAnswer and FallbackAnswer are nil when not given; null is an answer.
	SimulatedAnswer, FallbackAnswer record.JSON
	OnFailure, OnOutage             string
	Timeout, CacheTTL               time.Duration
	Concurrency                     int
}

const mostConcurrency = 10_000

func (e *EnrichService) fields() []field {
	return slices.Concat([]field{
		{name: "service", title: "Service", value: text(&e.Service, "service"), required: true,
			about: "The name of a service that the configuration declares."},
	}, e.scopeFields(), []field{
		{name: "request", title: "Request", value: expression(&e.Request, e.withItem()), otherwise: "value, or item with each",
			about: "A CEL expression for the JSON body, such as `{\"text\": value.description}`."},
		{name: "path", title: "Path suffix", value: template(&e.Path, e.withItem()),
			about: "Follows the service's base URL. Each `{expression}` is percent-escaped: `/items/{value.sku}?lang={value.lang}`."},
		{name: "headers", title: "Headers", value: expressionMap(&e.Headers, "header", headerName, e.withItem()),
			about: "A map from a header's name to a CEL expression. Null leaves the header out. Each name must be in the service's `allowed-headers`."},
		{name: "answer-field", title: "Answer field", value: text(&e.AnswerField, ""),
			about: "The member of the value that gets the answer. It replaces a member of that name. This or `answer-path` is required."},
		{name: "answer-path", title: "Answer path", value: path(&e.AnswerPath), perElement: true,
			about: "In place of `answer-field`: a path, such as `meta.triage`. Missing objects on the way are created."},
		{name: "answer-mapping", title: "Answer mapping", value: expression(&e.AnswerMapping, expr.WithAnswer(), e.withItem()), preset: "answer",
			about: "A CEL expression over `answer` and the record. Real, simulated and fallback answers all pass through it."},
		{name: "simulated-answer", title: "Simulated answer", value: anyJSON(&e.SimulatedAnswer),
			about: "What the preview uses in place of a call, in the service's own shape."},
		{name: "timeout", title: "Timeout", value: duration(&e.Timeout), otherwise: "the service's",
			about: "Covers all the attempts of one call."},
		{name: "on-failure", title: "When a call fails", value: choice(&e.OnFailure, "fail", "fallback", "dead-letter"), preset: "fail",
			about: "`fail` stops the stream at the record, `fallback` adds the fallback answer, and `dead-letter` sets the record aside."},
		{name: "fallback-answer", title: "Fallback answer", value: anyJSON(&e.FallbackAnswer), required: true,
			when:  &chosen{"on-failure", "fallback", &e.OnFailure},
			about: "The answer that `fallback` requires, in the service's own shape. The record gets the header `garnish-fallback`."},
		{name: "on-outage", title: "When the service is down", value: choice(&e.OnOutage, "give-up", "wait"), otherwise: "wait with dead-letter, else give-up",
			about: "`give-up` applies `on-failure` to each record. `wait` holds the records until the service is back."},
		{name: "concurrency", title: "Concurrency", value: count(&e.Concurrency, mostConcurrency), preset: 32,
			about: "Calls in flight for each partition. A batch is one call. Records still leave in order."},
		{name: "cache-ttl", title: "Cache answers for", value: durationOrOff(&e.CacheTTL), preset: "off",
			about: "How long equal requests share an answer. Failures are never cached."},
	}, e.batchFields())
}

func headerName(name string) (string, error) {
	if !httpguts.ValidHeaderFieldName(name) {
		return "", errors.New("this cannot name an HTTP header; use letters, digits and '-'")
	}
	return name, nil
}

func (e *EnrichService) check(r *reader) {
	e.checkAnswerPlace(r)
	e.checkBatching(r)
	for i, h := range e.Headers {
		if slices.ContainsFunc(e.Headers[:i], func(other Named[string]) bool { return strings.EqualFold(other.Name, h.Name) }) {
			r.add(r.node.Errorf("bad-value", "headers/"+pointerEscape(h.Name), "the header '%s' is set twice; letter case does not count in its name", h.Name))
		}
	}
	if !r.sound("answer-mapping") {
		return
	}
	if lacks := e.lacking(e.SimulatedAnswer); lacks != "" {
		r.add(r.node.Warningf("answer-mapping", "answer-mapping",
			"the mapping reaches for %s, which the simulated answer lacks; correct one of them", lacks))
	}
	if lacks := e.lacking(e.FallbackAnswer); lacks != "" {
		r.add(r.node.Errorf("answer-mapping", "fallback-answer",
			"the mapping reaches for %s, which the fallback answer lacks; write the fallback answer in the service's own shape", lacks))
	}
}

func (e *EnrichService) checkAnswerPlace(r *reader) {
	n := r.node
	switch field, path := n.Has("answer-field"), n.Has("answer-path"); {
	case !r.sound("answer-field", "answer-path"):
	case !field && !path:
		r.add(n.Errorf("missing-field", "answer-field", "enrich-service needs 'answer-field', the member of the value that gets the answer, or 'answer-path'"))
	case field && path:
		r.add(n.Errorf("bad-value", "answer-path", "'answer-path' stands in place of 'answer-field'; remove one of them"))
	case path && (e.AnswerPath.InKey() || len(e.AnswerPath.Names()) == 0):
		r.add(n.Errorf("bad-value", "answer-path", "'%s' is not a place inside the value; write a path such as meta.triage", e.AnswerPath))
	case strings.Contains(e.AnswerField, "."):
		p := n.Warningf("dotted-field", "answer-field", "the answer goes into one member whose name is '%s', dot included; to nest it, write answer-path", e.AnswerField)
		if _, err := record.ParsePath(e.AnswerField); err == nil {
			p.Fix = &problem.Fix{Label: "Change it to answer-path", Patch: []problem.Operation{
				{Op: "remove", Path: n.Pointer("answer-field")}, {Op: "add", Path: n.Pointer("answer-path"), Value: e.AnswerField},
			}}
		}
		r.add(p)
	}
}

// AnswerPlace names the field that says where the answer goes, and the members on the way there.
func (e *EnrichService) AnswerPlace() (field string, names []string) {
	if e.AnswerField == "" {
		return "answer-path", e.AnswerPath.Names()
	}
	return "answer-field", []string{e.AnswerField}
}

func (e *EnrichService) lacking(answer record.JSON) string {
	if answer == nil {
		return ""
	}
	return strings.Join(e.AnswerMapping.program.MissingInAnswer(answer), ", ")
}

// CallOptions says how the node's calls are to be made.
func (e *EnrichService) CallOptions() service.CallOptions {
	wait := e.OnOutage == "wait" || e.OnOutage == "" && e.DeadLetters()
	options := service.CallOptions{
		Timeout: e.Timeout, CacheTTL: e.CacheTTL, BatchSize: e.BatchSize, BatchWait: e.BatchWait,
		WaitOutOutage: wait, FailFast: e.OnFailure == "fallback",
	}
	if e.Batches() {
		options.Format = &e.Batching
	}
	return options
}

// DeadLetters reports whether the node itself may send a record to the dead-letter topic.
func (e *EnrichService) DeadLetters() bool { return e.OnFailure == "dead-letter" }

// calls is the scratch space for one record's requests. Equal requests are listed once.
type calls struct {
	requests []service.Request
	results  []service.Result
	// of holds, for each target, its place in requests.
	of   []int
	seen memo[int]
	key  []byte
}

// add lists a target's request, and returns the bytes that it adds.
func (c *calls) add(request service.Request, several bool) int {
	if several {
		c.key = strconv.AppendQuote(c.key[:0], request.Path)
		for _, h := range request.Headers {
			c.key = strconv.AppendQuote(append(append(c.key, ':'), h.Name...), h.Value)
		}
		c.key = append(c.key, request.Body...)
		if earlier, seen := c.seen.get(c.key); seen {
			c.of = append(c.of, earlier)
			return 0
		}
		c.seen.put(c.key, len(c.requests))
	}
	c.of, c.requests, c.results = append(c.of, len(c.requests)), append(c.requests, request), append(c.results, service.Result{})
	return 2 * len(c.key)
}

func (c *calls) reset() {
	if len(c.of) > keptElements || cap(c.key) > reserveStep {
		*c = calls{}
	}
	clear(c.requests)
	clear(c.results)
	c.seen.reset()
	c.requests, c.results, c.of, c.key = c.requests[:0], c.results[:0], c.of[:0], c.key[:0]
}

// Apply implements [Step].
func (e *EnrichService) Apply(ctx context.Context, env *Env, rec *record.Record) (outcome Outcome, err error) {
	t, err := e.open(ctx, env, rec)
	defer t.close()
	if err != nil || rec.Value == nil {
		return Outcome{}, err
	}
	c := &env.calls
	defer c.reset()
	e.introduce(t)
	for i := range t.count() {
		request, err := e.request(t, i)
		if err != nil {
			t.tell(i, FateFailed, nil, nil)
			return Outcome{}, t.fault(i, "", err)
		}
		if err := t.hold(ctx, c.add(request, t.count() > 1)); err != nil {
			return Outcome{}, err
		}
	}
	if len(c.requests) > 0 {
		env.Lookups.Call(ctx, env.Use, c.requests, c.results)
	}
	for i := range t.count() {
		request, result, fate := &c.requests[c.of[i]], c.results[c.of[i]], FateEnriched
		t.tell(i, FateFailed, nil, request) // unless it gets further
		if result.Err != nil {
			if err := e.judge(t.fault(i, "", result.Err)); err != nil {
				return Outcome{}, err
			}
			result.Answer, outcome.Fallback, fate = service.Answer{Body: e.FallbackAnswer}, true, FateFallback
		}
		mapped, err := e.mapAnswer(result.Answer, t.input(i))
		if err != nil {
			return Outcome{}, t.fault(i, "", err)
		}
		value, err := e.withAnswer(t.record(i), mapped)
		if err != nil {
			return Outcome{}, t.fault(i, "answer-path", err)
		}
		if err := t.set(ctx, i, value); err != nil {
			return Outcome{}, err
		}
		outcome.AnswerBytes += len(mapped)
		t.tell(i, fate, nil, request)
	}
	t.commit()
	setMark(rec, FallbackHeader, env.Node, outcome.Fallback)
	return outcome, nil
}

func (e *EnrichService) request(t *targets, i int) (request service.Request, err error) {
	in := t.input(i)
	if !e.Request.Given() {
		request.Body = t.record(i).Value
	} else if request.Body, err = e.Request.program.JSON(in); err != nil {
		return request, fmt.Errorf("request: %w", err)
	}
	if e.Path.template != nil {
		if request.Path, err = e.Path.template.Render(in); err != nil {
			return request, fmt.Errorf("path: %w", err)
		}
	}
	for _, h := range e.Headers {
		value, err := h.program.JSON(in)
		if err != nil {
			return request, fmt.Errorf("headers: %s: %w", h.Name, err)
		}
		if record.KindOf(value) != record.Null {
			request.Headers = append(request.Headers, service.Header{Name: h.Name, Value: string(record.AppendText(nil, value))})
		}
	}
	return request, nil
}

func (e *EnrichService) withAnswer(rec *record.Record, answer record.JSON) (record.JSON, error) {
	if e.AnswerField == "" {
		return e.AnswerPath.Set(rec, answer)
	}
	return rec.WithMember(e.AnswerField, answer), nil
}

// judge says what a failed call means for the record. Nil means the fallback answer.
func (e *EnrichService) judge(err error) error {
	bad, isBad := errors.AsType[service.BadRequest](err)
	switch failed := errors.As(err, new(*service.Failure)); {
	case isBad:
		return fmt.Errorf("%s: %w", bad.Field, err)
	case errors.Is(err, ErrValueTooLarge):
		return err
	case failed && e.OnFailure == "fallback":
		return nil
	case failed && e.DeadLetters():
		return &DeadLetter{Err: err}
	default:
		return &Stop{Err: err}
	}
}

func (e *EnrichService) mapAnswer(answer service.Answer, in expr.Input) (record.JSON, error) {
	if answer.NotFound {
		return record.JSON("null"), nil
	}
	if e.AnswerMapping.Source == "answer" {
		return answer.Body, nil
	}
	in.Answer = answer.Body
	mapped, err := e.AnswerMapping.program.JSON(in)
	if err != nil {
		return nil, fmt.Errorf("answer-mapping: %w", err)
	}
	return mapped, nil
}
