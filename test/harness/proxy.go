package harness

import (
	"context"
	"io"
	"net"
	"sync"
	"testing"
)

// Proxy passes TCP connections to a target until it is cut.
//
// Kafka clients leave their seed for the address that a broker advertises. To keep
// them on the proxy, use StartBrokerBehindProxy.
type Proxy struct {
	Address string

	mu     sync.Mutex
	target string
	link   context.Context // ended by Cut
	cut    context.CancelFunc
}

// StartProxy listens on loopback until the test ends.
func StartProxy(tb testing.TB, target string) *Proxy {
	tb.Helper()
	listener, err := new(net.ListenConfig).Listen(tb.Context(), "tcp", "127.0.0.1:0")
	must(tb, err)
	p := &Proxy{Address: listener.Addr().String(), target: target}
	p.Mend()
	var wg sync.WaitGroup
	wg.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			wg.Go(func() { p.pass(conn) })
		}
	})
	tb.Cleanup(func() {
		listener.Close()
		p.Cut()
		wg.Wait()
	})
	return p
}

// Cut closes every connection, and each new one at once, until Mend.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut()
}

// Mend lets connections through again.
func (p *Proxy) Mend() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.link == nil || p.link.Err() != nil {
		p.link, p.cut = context.WithCancel(context.Background())
	}
}

func (p *Proxy) pass(client net.Conn) {
	defer client.Close()
	p.mu.Lock()
	ctx, hangUp := context.WithCancel(p.link)
	target := p.target
	p.mu.Unlock()
	defer hangUp()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		return
	}
	defer server.Close()
	forward := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // however it ends, the connection is over
		hangUp()
	}
	go forward(server, client)
	go forward(client, server)
	<-ctx.Done()
}
