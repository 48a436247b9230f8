package service

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"

	"golang.org/x/time/rate"
)

// Pool holds what all the streams of a process share: each service's connections and limits.
type Pool struct {
	endpoints map[string]*endpoint
}

// NewPool validates the declarations and reads their CA files. It connects to nothing.
func NewPool(declarations Declarations) (*Pool, error) {
	pool := &Pool{endpoints: map[string]*endpoint{}}
	for _, d := range declarations {
		e, err := newEndpoint(d)
		if err != nil {
			return nil, err
		}
		pool.endpoints[FoldName(d.Name)] = e
	}
	return pool, nil
}

// Caller returns one node's way to a service.
func (p *Pool) Caller(name string, options CallOptions) (*Caller, error) {
	e, found := p.endpoints[FoldName(name)]
	if !found {
		return nil, fmt.Errorf("service '%s' is not declared", name)
	}
	if e.ModifiesData {
		return nil, fmt.Errorf("service '%s' modifies data, and a stream repeats calls", name)
	}
	return newCaller(e, options), nil
}

// Close ends the connections that are idle.
func (p *Pool) Close() {
	for _, e := range p.endpoints {
		e.transport.CloseIdleConnections()
	}
}

// endpoint is one service as the whole process sees it.
type endpoint struct {
	Declaration
	address      address
	credentials  *credentials
	transport    *transport
	inFlight     slots
	largeAnswers slots
	pace         pace
}

func newEndpoint(d Declaration) (*endpoint, error) {
	if err := d.Validate(); err != nil {
		return nil, err
	}
	base, _ := url.Parse(d.BaseURL) // Validate has parsed it.
	roots, err := d.roots()
	if err != nil {
		return nil, err
	}
	e := &endpoint{
		Declaration:  d,
		address:      newAddress(base),
		credentials:  newCredentials(d, base),
		inFlight:     make(slots, d.MaxInFlight),
		largeAnswers: make(slots, maxLargeAnswers),
		transport: newTransport(&http.Transport{
			Proxy:                  http.ProxyFromEnvironment,
			DialContext:            (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
			TLSClientConfig:        &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12, ClientSessionCache: tls.NewLRUClientSessionCache(1)},
			TLSHandshakeTimeout:    10 * time.Second,
			ForceAttemptHTTP2:      true,
			HTTP2:                  &http.HTTP2Config{SendPingTimeout: 15 * time.Second, PingTimeout: 5 * time.Second},
			MaxIdleConnsPerHost:    d.MaxInFlight,
			IdleConnTimeout:        90 * time.Second,
			MaxResponseHeaderBytes: 256 << 10,
			DisableCompression:     true,
		}, base),
	}
	if d.RateLimit > 0 {
		e.pace.limiter = rate.NewLimiter(rate.Limit(d.RateLimit), 1)
	}
	return e, nil
}

// roots returns nil for the system's certificates.
func (d *Declaration) roots() (*x509.CertPool, error) {
	if d.CAFile == "" {
		return nil, nil //nolint:nilnil // That is how crypto/tls spells it.
	}
	pem, err := os.ReadFile(d.CAFile)
	if err != nil {
		return nil, &SettingError{Service: d.Name, Setting: "ca-file", Cause: err.Error()}
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, &SettingError{Service: d.Name, Setting: "ca-file", Cause: d.CAFile + " holds no PEM certificate"}
	}
	return roots, nil
}

// slots is a semaphore that serves its waiters in order.
type slots chan struct{}

func (s slots) take(ctx context.Context) error {
	select {
	case s <- struct{}{}:
		return nil
	default:
	}
	select {
	case s <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s slots) give() { <-s }
