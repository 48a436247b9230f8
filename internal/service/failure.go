package service

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"syscall"
)

// Failure is a call that got no answer. Its cause is made of fixed phrases and numbers,
// never of text from the service or the transport, either of which may repeat a credential.
type Failure struct {
	Service string
	Cause   string
	// Outage is true for no connection, a timeout, and retry statuses to the end.
	Outage bool

	// evidence is how much this failure could say against the record that was sent. See holding.
	evidence int
}

func (f *Failure) Error() string { return fmt.Sprintf("service '%s': %s", f.Service, f.Cause) }

// Simulate returns what a call would come to if the service kept answering with that status.
// A declaration that has only a name stands for a service with the default statuses.
func Simulate(d Declaration, status int) (notFound bool, err error) {
	if d.Kind == "" && d.RetryStatuses == nil {
		d.RetryStatuses = Declare(d.Name, "").RetryStatuses
	}
	switch {
	case slices.Contains(d.NotFoundStatuses, status):
		return true, nil
	case status/100 == 2:
		return false, nil
	}
	return false, d.statusFailure(status)
}

func (d *Declaration) statusFailure(status int) *Failure {
	failure := &Failure{Service: d.Name, Cause: "answered " + strconv.Itoa(status), Outage: slices.Contains(d.RetryStatuses, status)}
	if status/100 == 3 && !failure.Outage {
		failure.Cause += ", and redirects are not followed"
	}
	if status != http.StatusTooManyRequests {
		failure.evidence = 1
	}
	return failure
}

// connectionFailure describes an error of the transport. Only a connection that broke after
// the request was sent could be the record's doing.
func (d *Declaration) connectionFailure(err error) *Failure {
	failure := &Failure{Service: d.Name, Outage: true}
	if cause := whyNotConnected(err); cause != "" {
		failure.Cause = "cannot be connected to: " + cause
		return failure
	}
	failure.evidence = 1
	var network *net.OpError
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.As(err, &network) {
		failure.Cause = "closed the connection before its answer was complete"
	} else {
		failure.Cause = "broke off the exchange, or did not answer in HTTP"
	}
	return failure
}

func whyNotConnected(err error) string {
	var (
		lookup      *net.DNSError
		otherHost   x509.HostnameError
		certificate *tls.CertificateVerificationError
		notTLS      tls.RecordHeaderError
		network     *net.OpError
	)
	switch {
	case errors.As(err, &lookup):
		return "the host name in base-url does not resolve"
	case errors.Is(err, syscall.ECONNREFUSED):
		return "connection refused"
	case errors.As(err, &otherHost):
		return "its certificate is for another host than the one in base-url"
	case errors.As(err, &certificate):
		return "its certificate is not trusted or has expired; ca-file names a private CA"
	case errors.As(err, &notTLS):
		return "it does not speak TLS, and base-url begins with https"
	case !errors.As(err, &network):
		return ""
	case network.Op == "remote error":
		return "it refused the TLS handshake"
	case network.Op == "proxyconnect":
		return "the proxy cannot be reached"
	case network.Op == "dial":
		return "its host cannot be reached"
	}
	return ""
}
