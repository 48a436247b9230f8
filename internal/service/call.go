package service

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/garnish/garnish/internal/record"
)

const (
	// MaxAnswerBytes limits an answer after it is decompressed.
	MaxAnswerBytes = 4 << 20
	// Only maxLargeAnswers answers of a service are read past largeAnswerBytes at once. Otherwise
	// 256 calls in flight could take gigabytes on their way to being refused.
	largeAnswerBytes = 256 << 10
	maxLargeAnswers  = 8
	// drainBytes is how much of an unwanted body is read so that its connection can be kept.
	drainBytes = 64 << 10
)

// question is a request as it is sent. It owns its body, because the transport may go on
// reading that after a call has returned.
type question struct {
	url  *url.URL
	body []byte
}

func (q *question) newBody() (io.ReadCloser, error) {
	return io.NopCloser(bytes.NewReader(q.body)), nil
}

// persistence says what a call tries again.
type persistence int

const (
	// usual tries again after a retry status.
	usual persistence = iota
	// probing makes one attempt.
	probing
	// thorough also tries again after a broken connection, so that bad luck cannot pass for a bad record.
	thorough
)

// call makes attempts until one decides or the timeout is used up. Waiting for the rate limit
// or for Retry-After uses none of it. The error is a *Failure, or ctx's.
func (e *endpoint) call(ctx context.Context, q *question, timeout time.Duration, how persistence) (Answer, error) {
	var (
		left     = timeout
		patience = maxPause
		waits    backoff
		last     *Failure
	)
	for {
		if err := e.pace.await(ctx, &patience); err != nil {
			return Answer{}, err
		}
		start := time.Now()
		answer, failure, end := e.attempt(ctx, q, start.Add(left))
		if failure == nil {
			return answer, nil
		}
		if ctx.Err() != nil {
			return Answer{}, ctx.Err()
		}
		switch {
		case end == timedOut && last != nil:
			return Answer{}, last
		case end == timedOut:
			failure.Cause = fmt.Sprintf("timed out after %v", timeout)
		case last != nil && failure.evidence > 0:
			failure.evidence += last.evidence
		}
		last = failure
		if again := end == retryStatus || end == broken && how == thorough; !again || how == probing {
			return Answer{}, failure
		}
		left -= time.Since(start)
		var wait time.Duration
		if e.pace.pauseLeft() <= 0 {
			wait = waits.next()
		} else if patience <= 0 {
			return Answer{}, failure
		}
		if left -= wait; left <= 0 {
			return Answer{}, failure
		}
		if err := sleep(ctx, wait); err != nil {
			return Answer{}, err
		}
	}
}

// ending says how an attempt failed.
type ending int

const (
	decided ending = iota
	retryStatus
	broken
	timedOut
)

func (e *endpoint) attempt(ctx context.Context, q *question, deadline time.Time) (Answer, *Failure, ending) {
	id, failure := e.credentials.read()
	if failure != nil {
		return Answer{}, failure, decided
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	response, err := e.transport.RoundTrip(e.request(ctx, q, id))
	if err != nil {
		return e.interrupted(ctx, err)
	}
	defer func() { _ = response.Body.Close() }()

	status := response.StatusCode
	if notFound := slices.Contains(e.NotFoundStatuses, status); notFound || status/100 != 2 {
		e.pace.heed(response.Header)
		_, _ = io.CopyN(io.Discard, response.Body, drainBytes)
		if notFound {
			return Answer{NotFound: true}, nil, decided
		}
		if failure = e.statusFailure(status); failure.Outage {
			return Answer{}, failure, retryStatus
		}
		return Answer{}, failure, decided
	}

	body, err := e.readBody(ctx, response)
	var cause string
	switch {
	case errors.Is(err, errTooLarge):
		cause = "answered with more than the limit of 4 MiB"
	case errors.Is(err, gzip.ErrHeader), errors.Is(err, gzip.ErrChecksum), err != nil && errors.As(err, new(flate.CorruptInputError)):
		cause = fmt.Sprintf("answered %d with damaged gzip", status)
	case err != nil:
		return e.interrupted(ctx, err)
	case len(body) == 0:
		cause = fmt.Sprintf("answered %d with no body, which is not JSON", status)
	case record.Validate(body) != nil:
		cause = fmt.Sprintf("answered %d with a body that is not JSON, or that nests deeper than the limit of %d", status, record.MaxDepth)
	default:
		return Answer{Body: id.redactor.clean(record.Compact(bytes.TrimSpace(body)))}, nil, decided
	}
	return Answer{}, &Failure{Service: e.Name, Cause: cause}, decided
}

func (e *endpoint) interrupted(ctx context.Context, err error) (Answer, *Failure, ending) {
	if ctx.Err() != nil {
		return Answer{}, &Failure{Service: e.Name, Outage: true, evidence: timeoutEvidence}, timedOut
	}
	failure := e.connectionFailure(err)
	if failure.evidence == 0 {
		return Answer{}, failure, decided
	}
	return Answer{}, failure, broken
}

func (e *endpoint) request(ctx context.Context, q *question, id *identity) *http.Request {
	request := http.Request{Method: e.Method, URL: q.url, Header: id.header, Host: id.header.Get("Host")}
	if e.Method == http.MethodPost {
		request.ContentLength = int64(len(q.body))
		request.Body, _ = q.newBody()
		request.GetBody = q.newBody
	}
	return request.WithContext(ctx)
}

var errTooLarge = errors.New("answer too large")

func (e *endpoint) readBody(ctx context.Context, response *http.Response) ([]byte, error) {
	var content io.Reader = response.Body
	switch length := response.ContentLength; {
	case length != 0 && strings.EqualFold(response.Header.Get("Content-Encoding"), "gzip"):
		var err error
		if content, err = gzip.NewReader(content); err != nil {
			return nil, err
		}
	case length > MaxAnswerBytes:
		return nil, errTooLarge
	case length >= 0 && length <= largeAnswerBytes:
		body := make([]byte, length)
		_, err := io.ReadFull(content, body)
		return body, err
	}
	head, err := io.ReadAll(io.LimitReader(content, largeAnswerBytes))
	if err != nil || len(head) < largeAnswerBytes {
		return head, err
	}
	if err := e.largeAnswers.take(ctx); err != nil {
		return nil, err
	}
	defer e.largeAnswers.give()
	body, err := io.ReadAll(io.LimitReader(io.MultiReader(bytes.NewReader(head), content), MaxAnswerBytes+1))
	if len(body) > MaxAnswerBytes {
		return nil, errTooLarge
	}
	return body, err
}
