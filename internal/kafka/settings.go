package kafka

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// Settings are the operator's garnish.kafka.* settings.
type Settings struct {
	Brokers []string
	TLS     TLS
	SASL    SASL
}

// TLS says whether connections are encrypted. The files are PEM. Without a
// CAFile the system's authorities are trusted.
type TLS struct {
	Enabled                   bool
	CAFile, CertFile, KeyFile string
}

// SASL says how to sign in. PasswordEnv names the variable that holds the password.
type SASL struct {
	Mechanism, Username, PasswordEnv string
}

// Mechanisms are the values of garnish.kafka.sasl.mechanism.
var Mechanisms = []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"}

// config returns nil for plain text.
func (t TLS) config() (*tls.Config, error) {
	if !t.Enabled {
		if t != (TLS{}) {
			return nil, errors.New("garnish.kafka.tls names a file, but garnish.kafka.tls.enabled is not true")
		}
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if t.CAFile != "" {
		pem, err := os.ReadFile(t.CAFile)
		if err != nil {
			return nil, fmt.Errorf("garnish.kafka.tls.ca-file: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("garnish.kafka.tls.ca-file: %s holds no PEM certificate", t.CAFile)
		}
	}
	if (t.CertFile == "") != (t.KeyFile == "") {
		return nil, errors.New("garnish.kafka.tls.cert-file and garnish.kafka.tls.key-file go together: set both or neither")
	}
	if t.CertFile != "" {
		if _, err := t.certificate(nil); err != nil {
			return nil, err
		}
		config.GetClientCertificate = t.certificate
	}
	return config, nil
}

// certificate reads the files at each handshake, so a renewed certificate needs no restart.
func (t TLS) certificate(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	pair, err := tls.LoadX509KeyPair(t.CertFile, t.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("garnish.kafka.tls.cert-file and .key-file must be a PEM certificate and its unencrypted key: %w", err)
	}
	return &pair, nil
}

// mechanism returns nil when there is no sign-in.
func (s SASL) mechanism() (sasl.Mechanism, error) {
	switch {
	case s == SASL{}:
		return nil, nil
	case s.Mechanism == "":
		return nil, fmt.Errorf("garnish.kafka.sasl.mechanism is required with a username or password: one of %s", strings.Join(Mechanisms, ", "))
	case s.Username == "":
		return nil, errors.New("garnish.kafka.sasl.username is required with garnish.kafka.sasl.mechanism")
	case s.PasswordEnv == "":
		return nil, errors.New("garnish.kafka.sasl.password-env is required with garnish.kafka.sasl.mechanism")
	}
	password := os.Getenv(s.PasswordEnv)
	if password == "" {
		// The name is left out: a password pasted in its place must not reach a log.
		return nil, errors.New("the variable that garnish.kafka.sasl.password-env names is not set")
	}
	scramAuth := func(context.Context) (scram.Auth, error) {
		return scram.Auth{User: s.Username, Pass: password}, nil
	}
	switch strings.ToUpper(s.Mechanism) {
	case "PLAIN":
		return plain.Auth{User: s.Username, Pass: password}.AsMechanism(), nil
	case "SCRAM-SHA-256":
		return scram.Sha256(scramAuth), nil
	case "SCRAM-SHA-512":
		return scram.Sha512(scramAuth), nil
	}
	return nil, fmt.Errorf("garnish.kafka.sasl.mechanism is %q: use one of %s", s.Mechanism, strings.Join(Mechanisms, ", "))
}
