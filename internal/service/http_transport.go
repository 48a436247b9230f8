package service

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"sync"
	"time"

	"github.com/garnish/garnish/internal/tlsconfig"
)

// keptTries is how many kept-alive connections a request may find closed before it gets a new one.
// net/http would try them all, so a request that makes the service hang up would be sent hundreds of times.
const keptTries = 2

const (
	maxHeaderBytes = 256 << 10
	idleTimeout    = 90 * time.Second
)

var errKeptTries = errors.New("kept-alive connections were closed")

// triesKey is the context's key for the number of connections that a request has asked for.
type triesKey struct{}

// transport is net/http's, with a bound on resends, and new connections for a renewed certificate.
// It is used without an http.Client, so nothing follows a redirect or puts a URL in an error.
type transport struct {
	files tlsconfig.Files
	tls   *tls.Config
	dial  func(ctx context.Context, network, address string) (net.Conn, error)
	proxy func(*http.Request) (*url.URL, error)
	// direct holds the connections of sendDirectly.
	direct        idleConnections
	directAddress func() string

	mu   sync.Mutex
	kept *http.Transport
	// version stands for the certificate's files as they were at checkedAt.
	version   string
	checkedAt time.Time
}

func newTransport(base *url.URL, files tlsconfig.Files, idle int) (*transport, error) {
	config, err := files.Client()
	if err != nil {
		return nil, err
	}
	if files.CertFile == "" { // A resumed session would keep the old certificate.
		config.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	}
	t := &transport{files: files, tls: config, dial: (&net.Dialer{Timeout: 10 * time.Second}).DialContext, proxy: http.ProxyFromEnvironment}
	t.direct.keptFor, t.direct.most = idleTimeout, idle
	t.directAddress = sync.OnceValue(func() string { return t.findDirectAddress(base) })
	return t, nil
}

func (t *transport) open(keep bool) *http.Transport {
	return &http.Transport{
		// net/http asks for the proxy before each try, and gives up on an error.
		Proxy: func(request *http.Request) (*url.URL, error) {
			if tries, ok := request.Context().Value(triesKey{}).(*int); ok && keep {
				if *tries++; *tries > keptTries {
					return nil, errKeptTries
				}
			}
			return t.proxy(request)
		},
		OnProxyConnectResponse: func(_ context.Context, proxy *url.URL, _ *http.Request, response *http.Response) error {
			if response.StatusCode != http.StatusOK {
				return proxyFailure(proxy, response.StatusCode)
			}
			return nil
		},
		DialContext:         t.dial,
		TLSClientConfig:     t.tls.Clone(),
		TLSHandshakeTimeout: 10 * time.Second,
		ForceAttemptHTTP2:   true,
		// The buffer bounds what an answer takes while it waits for the memory budget.
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: 15 * time.Second, PingTimeout: 5 * time.Second, MaxReceiveBufferPerStream: 256 << 10},
		DisableKeepAlives:      !keep,
		MaxIdleConnsPerHost:    t.direct.most,
		IdleConnTimeout:        idleTimeout,
		MaxResponseHeaderBytes: maxHeaderBytes,
		DisableCompression:     true,
	}
}

// current replaces the connections when the certificate's files change. Calls in flight go on.
func (t *transport) current() *http.Transport {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.files.CertFile != "" && time.Since(t.checkedAt) >= rereadAfter {
		version := fileVersion(t.files.CertFile) + fileVersion(t.files.KeyFile)
		if version != t.version && t.kept != nil {
			t.kept.CloseIdleConnections()
			t.kept = nil
		}
		t.version, t.checkedAt = version, time.Now()
	}
	if t.kept == nil {
		t.kept = t.open(true)
	}
	return t.kept
}

func fileVersion(name string) string {
	info, err := os.Stat(name)
	if err != nil {
		return ""
	}
	return fmt.Sprint(info.ModTime(), info.Size())
}

func (t *transport) closeIdle() {
	t.current().CloseIdleConnections()
	t.direct.closeAll()
}

// send needs the request's GetBody, if it has a body.
func (t *transport) send(request *http.Request) (*http.Response, error) {
	if request.ContentLength <= largestDirectBody && t.directAddress() != "" {
		return t.sendDirectly(request)
	}
	via := func(through *http.Transport) (*http.Response, error) {
		if request.GetBody != nil {
			request.Body, _ = request.GetBody()
		}
		return through.RoundTrip(request.WithContext(context.WithValue(request.Context(), triesKey{}, new(int))))
	}
	response, err := via(t.current())
	if errors.Is(err, errKeptTries) {
		return via(t.open(false))
	}
	return response, err
}
