package service

import (
	"bufio"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync"
	"unicode"
)

const (
	// largestDirectBody fits a socket's buffer, so it is sent even to a service that answers unread.
	largestDirectBody = 16 << 10
	// mostResends bounds the kept-alive connections that one request tries before it gets a new one.
	mostResends = 2
)

var errHeadersTooLarge = errors.New("response headers too large")

// transport reaches one service. A small request over plain HTTP is written, and its response read,
// by the goroutine that calls: net/http's Transport hands each exchange to two others, which adds
// to the cost of every call. net/http still formats and parses, and TLS, HTTP/2, proxies and large
// requests are left to it whole.
//
// It is used without an http.Client, so nothing follows a redirect or puts a URL in an error.
type transport struct {
	standard *http.Transport
	// directAddress is "" when every request goes through standard.
	directAddress func() string
	idle          idleConnections
}

func newTransport(standard *http.Transport, base *url.URL) *transport {
	t := &transport{standard: standard, idle: idleConnections{keptFor: standard.IdleConnTimeout, most: standard.MaxIdleConnsPerHost}}
	t.directAddress = sync.OnceValue(func() string {
		international := strings.ContainsFunc(base.Host, func(r rune) bool { return r > unicode.MaxASCII })
		if !canPeek || base.Scheme != "http" || international {
			return ""
		}
		if proxy, err := standard.Proxy(&http.Request{URL: base}); proxy != nil || err != nil {
			return ""
		}
		if base.Port() == "" {
			return net.JoinHostPort(base.Hostname(), "80")
		}
		return base.Host
	})
	return t
}

// RoundTrip sends the request again if a kept-alive connection turns out to be closed.
func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if t.directAddress() == "" || request.ContentLength > largestDirectBody {
		return t.standardTrip(request)
	}
	for sent := 0; ; sent++ {
		var c *connection
		if sent < mostResends {
			c = t.idle.take()
		}
		reused := c != nil
		if !reused {
			socket, err := t.standard.DialContext(request.Context(), "tcp", t.directAddress())
			if err != nil {
				return nil, err
			}
			c = newConnection(socket)
		}
		response, heard, err := t.exchange(c, request)
		if err == nil || heard || !reused || request.Context().Err() != nil {
			return response, err
		}
		if request.GetBody != nil {
			if request.Body, err = request.GetBody(); err != nil {
				return nil, err
			}
		}
	}
}

// standardTrip bounds the resends of net/http, which tries each idle connection in turn: a request
// that makes the service hang up would be sent hundreds of times. It counts connections, since a
// GET has no body to be asked for again.
func (t *transport) standardTrip(request *http.Request) (*http.Response, error) {
	sent := 0
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) {
		if sent++; sent >= mostResends {
			t.standard.CloseIdleConnections()
		}
	}}
	return t.standard.RoundTrip(request.WithContext(httptrace.WithClientTrace(request.Context(), trace)))
}

// exchange also reports whether the service began to answer. After an error the connection is closed.
func (t *transport) exchange(c *connection, request *http.Request) (response *http.Response, heard bool, err error) {
	stop := context.AfterFunc(request.Context(), c.close)
	c.limit.N = t.standard.MaxResponseHeaderBytes
	if err = c.send(request); err == nil {
		heard = true
		response, err = readFinalResponse(c.reader, request)
	}
	if err != nil {
		if c.limit.N == 0 {
			err = errHeadersTooLarge
		}
		stop()
		c.close()
		return nil, heard, err
	}
	c.limit.N = math.MaxInt64
	response.Body = &directBody{
		reader: response.Body, connection: c, idle: &t.idle, stop: stop, ended: response.Body == http.NoBody,
		last: response.Close || response.StatusCode == http.StatusSwitchingProtocols,
	}
	return response, true, nil
}

func readFinalResponse(reader *bufio.Reader, request *http.Request) (*http.Response, error) {
	for {
		response, err := http.ReadResponse(reader, request)
		if err != nil || response.StatusCode/100 != 1 || response.StatusCode == http.StatusSwitchingProtocols {
			return response, err
		}
	}
}

// CloseIdleConnections leaves those that are in use.
func (t *transport) CloseIdleConnections() {
	t.standard.CloseIdleConnections()
	t.idle.closeAll()
}

// directBody keeps its connection for another call only if it was read to the end.
type directBody struct {
	reader      io.Reader
	connection  *connection
	idle        *idleConnections
	stop        func() bool
	ended, last bool
}

func (b *directBody) Read(p []byte) (int, error) {
	n, err := b.reader.Read(p)
	b.ended = b.ended || err == io.EOF
	return n, err
}

func (b *directBody) Close() error {
	if c := b.connection; c != nil && b.stop() && b.ended && !b.last {
		b.idle.put(c)
	} else if c != nil {
		c.close()
	}
	b.connection = nil
	return nil
}
