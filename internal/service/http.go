package service

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"unicode"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	xunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/garnish/garnish/internal/oauth"
	"github.com/garnish/garnish/internal/record"
	"github.com/garnish/garnish/internal/tlsconfig"
)

const (
	// errorBytes is how much of an error's body is read, for its message and to keep its connection.
	errorBytes = 64 << 10
	// detailLength is how many characters of that message are shown.
	detailLength = 200
)

// httpBackend is the kind http-json. An attempt has one request, since a batch is joined above it.
type httpBackend struct {
	Declaration
	address     address
	credentials *credentials
	transport   *transport
	// cost and detail are nil if their settings are not given.
	cost, detail *record.Path
	// lastType is the Content-Type of the last response, which the next one usually has too.
	lastType atomic.Pointer[contentType]
}

func openHTTP(d Declaration) (Backend, error) {
	base, _ := url.Parse(d.BaseURL) // Validate has parsed it, and the paths.
	h := &httpBackend{Declaration: d, address: newAddress(base), cost: optionalPath(d.CostPath), detail: optionalPath(d.ErrorDetail)}
	files := tlsconfig.Files{CAFile: d.CAFile, CertFile: d.CertFile, KeyFile: d.KeyFile}
	var (
		tokens *oauth.Source
		err    error
	)
	if h.transport, err = newTransport(base, files, d.MaxInFlight); err == nil && d.OAuth.IsSet() {
		tokens, err = oauth.NewSource(d.OAuth, files)
	}
	if wrong, ok := errors.AsType[*tlsconfig.Error](err); ok {
		return nil, d.wrong(wrong.Setting, "%v", wrong.Err)
	}
	h.credentials = newCredentials(&h.Declaration, base, tokens)
	return h, err
}

func optionalPath(text string) *record.Path {
	if text == "" {
		return nil
	}
	path, _ := record.ParsePath(text)
	return &path
}

func (h *httpBackend) Close() { h.transport.closeIdle() }

// Attempt sends a request that got a 401 once more, if there is a newer credential.
func (h *httpBackend) Attempt(ctx context.Context, a *Attempt) *Failure {
	in, failure := h.credentials.get(ctx, nil)
	if failure != nil {
		return failure
	}
	if failure = h.exchange(ctx, a, in); a.Status != "401" || failure == nil {
		return failure
	}
	renewed, notRenewed := h.credentials.get(ctx, in)
	switch {
	case notRenewed != nil:
		return notRenewed
	case renewed.authValue == in.authValue:
		return failure
	}
	a.Status = ""
	return h.exchange(ctx, a, renewed)
}

func (h *httpBackend) exchange(ctx context.Context, a *Attempt, in *signIn) *Failure {
	request := h.request(ctx, a.Requests[0], in)
	response, err := h.transport.send(request)
	if err != nil {
		return connectionFailure(err)
	}
	defer func() { _ = response.Body.Close() }()
	status := response.StatusCode
	a.Status = strconv.Itoa(status)
	if notFound := slices.Contains(h.NotFoundStatuses, status); notFound || status/100 != 2 {
		body, _ := h.readBody(response, &Attempt{}, errorBytes)
		a.Results[0].Answer.NotFound = notFound
		if notFound {
			a.HasCost = h.cost != nil
			return nil
		}
		return h.refusal(request, response, body, in)
	}

	body, err := h.readBody(response, a, maxBatchAnswerBytes+1)
	switch {
	case errors.Is(err, gzip.ErrHeader), errors.Is(err, gzip.ErrChecksum), err != nil && errors.As(err, new(flate.CorruptInputError)):
		return Fail(Refused, "answered %d with damaged gzip", status)
	case err != nil:
		return connectionFailure(err)
	case len(body) == 0:
		return Fail(Refused, "answered %d with no body, which is not JSON", status)
	case record.Validate(body) != nil:
		return Fail(Refused, "answered %d with a body that is not JSON, or that nests deeper than the limit of %d", status, record.MaxDepth)
	}
	body = record.Compact(bytes.TrimSpace(body))
	if h.cost != nil {
		value, _ := h.cost.In(body)
		a.Cost, err = strconv.ParseFloat(strings.Trim(string(value), `"`), 64)
		a.HasCost = err == nil && a.Cost >= 0 && a.Cost < 1e18
	}
	a.Results[0].Answer.Body, a.Redactions = in.redactor.clean(body)
	return nil
}

func (h *httpBackend) request(ctx context.Context, r Request, in *signIn) *http.Request {
	target, _ := h.address.with(r.Path) // The request has been checked.
	request := http.Request{Method: h.Method, URL: target, Header: in.header, Host: in.header.Get("Host")}
	if len(r.Headers) > 0 {
		request.Header = in.header.Clone()
		for _, header := range r.Headers {
			request.Header.Set(header.Name, header.Value)
		}
	}
	if h.Method == http.MethodPost {
		body := r.Body
		request.ContentLength = int64(len(body))
		request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	}
	return request.WithContext(ctx)
}

func (h *httpBackend) refusal(request *http.Request, response *http.Response, body []byte, in *signIn) *Failure {
	if response.StatusCode == http.StatusProxyAuthRequired {
		proxy, _ := h.transport.proxy(request)
		return proxyFailure(proxy, response.StatusCode)
	}
	failure := h.statusFailure(response.StatusCode)
	failure.RetryAfter = retryAfter(response.Header)
	if h.detail == nil || record.Validate(body) != nil {
		return failure
	}
	if value, found := h.detail.In(record.Compact(bytes.TrimSpace(body))); found && record.KindOf(value) != record.Null {
		text := string(in.redactor.cleanText(record.AppendText(nil, value)))
		line := []rune(strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " "))
		failure.Detail = string(line[:min(len(line), detailLength)])
	}
	return failure
}

// readBody returns at most so many bytes of a body, decompressed and as UTF-8. An error may be a *Failure.
func (h *httpBackend) readBody(response *http.Response, a *Attempt, most int64) ([]byte, error) {
	var content io.Reader = response.Body
	length := response.ContentLength
	if coding := strings.ToLower(response.Header.Get("Content-Encoding")); length != 0 && (coding == "gzip" || coding == "x-gzip") {
		var err error
		if content, err = gzip.NewReader(content); err != nil {
			return nil, err
		}
		length = -1
	}
	var (
		body []byte
		err  error
	)
	if length < 0 {
		body, err = io.ReadAll(growingReader{io.LimitReader(content, most), a})
	} else if failure := a.Grow(int(min(length, most))); failure != nil {
		err = failure
	} else {
		body = make([]byte, min(length, most))
		_, err = io.ReadFull(content, body)
	}
	if err != nil {
		return nil, err
	}
	body, _, err = transform.Bytes(xunicode.BOMOverride(h.charsetOf(response).NewDecoder()), body)
	return body, err
}

type contentType struct {
	header  string
	charset encoding.Encoding
}

// charsetOf leaves UTF-8 as it is, so that invalid bytes are not silently replaced.
func (h *httpBackend) charsetOf(response *http.Response) encoding.Encoding {
	header := response.Header.Get("Content-Type")
	if last := h.lastType.Load(); last != nil && last.header == header {
		return last.charset
	}
	_, parameters, _ := mime.ParseMediaType(header)
	charset, err := htmlindex.Get(parameters["charset"])
	if err != nil || charset == xunicode.UTF8 {
		charset = encoding.Nop
	}
	h.lastType.Store(&contentType{header, charset})
	return charset
}

// growingReader counts a body of unknown length as it is read.
type growingReader struct {
	reader  io.Reader
	attempt *Attempt
}

func (g growingReader) Read(p []byte) (int, error) {
	n, err := g.reader.Read(p)
	if failure := g.attempt.Grow(n); failure != nil {
		return n, failure
	}
	return n, err
}
