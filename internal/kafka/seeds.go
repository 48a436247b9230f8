package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"math/rand/v2"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	defaultPort = ":9092"
	// anySeed is the address that stands for whichever of the operator's brokers answers.
	anySeed = "seed.invalid" + defaultPort
	// seedHeadStart is how long one broker has to answer before the next is asked too.
	seedHeadStart = 250 * time.Millisecond
)

// seeds keeps clients away from a listed broker that is silent, as one that hangs or whose machine
// is off. The cluster soon stops naming such a broker, but a client would go back to its seeds in
// turn for ever, and lose a whole timeout each time.
type seeds struct {
	addresses []string
	// asker is the one client that has the addresses themselves as its seeds.
	asker *kgo.Client
	tls   *tls.Config
	// latest is the index of the last to answer, which is asked first.
	latest atomic.Int64
}

func newSeeds(addresses []string, tlsConfig *tls.Config, options []kgo.Opt) (*seeds, error) {
	asker, err := kgo.NewClient(options...)
	s := &seeds{asker: asker, tls: tlsConfig}
	for _, address := range addresses {
		if !strings.Contains(address, ":") {
			address += defaultPort
		}
		s.addresses = append(s.addresses, address)
	}
	s.latest.Store(rand.Int64N(int64(len(addresses))))
	return s, err
}

func (s *seeds) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if address == anySeed {
		address = s.addresses[s.pick(ctx)]
	}
	plain := &net.Dialer{Timeout: dialTimeout}
	if s.tls == nil {
		return plain.DialContext(ctx, network, address)
	}
	return (&tls.Dialer{NetDialer: plain, Config: s.tls}).DialContext(ctx, network, address)
}

// pick returns the index of the first broker to answer. If none does, it prefers one that took the
// connection, so that the client meets a fault of TLS or SASL for itself.
func (s *seeds) pick(ctx context.Context) int {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	type reply struct {
		index int
		err   error
	}
	brokers, first := s.asker.SeedBrokers(), int(s.latest.Load())
	replies := make(chan reply, len(brokers))
	var telling reply
	for asked, failed := 0, 0; failed < len(brokers); {
		var impatient <-chan time.Time
		if asked < len(brokers) {
			index := (first + asked) % len(brokers)
			go func() {
				request := kmsg.NewPtrMetadataRequest()
				request.Topics = []kmsg.MetadataRequestTopic{} // none; nil would be all
				_, err := request.RequestWith(ctx, brokers[index])
				replies <- reply{index, err}
			}()
			asked, impatient = asked+1, time.After(seedHeadStart)
		}
		select {
		case <-impatient:
		case r := <-replies:
			if r.err == nil {
				s.latest.Store(int64(r.index))
				return r.index
			}
			if failed++; telling.err == nil || neverConnected(telling.err) {
				telling = r
			}
		}
	}
	return telling.index
}

func neverConnected(err error) bool {
	failed, ok := errors.AsType[*net.OpError](err)
	return ok && failed.Op == "dial"
}
