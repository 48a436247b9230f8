package service

import (
	"errors"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
)

// credentials makes a service's request headers, and knows what must not come back in an answer.
type credentials struct {
	declaration Declaration
	fixed       http.Header
	// fixedSecrets are the credentials in the base URL and the fixed headers.
	fixedSecrets []string
	current      atomic.Pointer[identity]
}

// identity is what goes with one value of the auth header. Calls share it, and never change it.
type identity struct {
	authValue string
	header    http.Header
	redactor  redactor
}

func newCredentials(d Declaration, base *url.URL) *credentials {
	c := &credentials{declaration: d, fixed: http.Header{
		"Accept":          {"application/json"},
		"Accept-Encoding": {"gzip"},
		"User-Agent":      {"garnish"},
		// Empty, it is not sent, and lets net/http send a POST again when a kept-alive connection was closed.
		"Idempotency-Key": nil,
	}}
	if d.Method == http.MethodPost {
		c.fixed.Set("Content-Type", "application/json")
	}
	if base.User != nil {
		password, hasPassword := base.User.Password()
		(&http.Request{Header: c.fixed}).SetBasicAuth(base.User.Username(), password)
		if !hasPassword || password == "" {
			password = base.User.Username()
		}
		c.fixedSecrets = append(secretsInHeader(c.fixed.Get("Authorization")), password)
	}
	for name, value := range d.Headers {
		c.fixed.Set(name, value)
		if mayBeCredential(name, value) {
			c.fixedSecrets = append(c.fixedSecrets, secretsInHeader(value)...)
		}
	}
	for pair := range strings.SplitSeq(base.RawQuery, "&") {
		name, value, hasValue := strings.Cut(pair, "=")
		if !hasValue {
			value = name
		}
		if unescaped, _ := url.QueryUnescape(value); mayBeCredential(name, unescaped) {
			c.fixedSecrets = append(c.fixedSecrets, value, unescaped)
		}
	}
	return c
}

// read returns the identity for the next call, with the auth value as it is now.
func (c *credentials) read() (*identity, *Failure) {
	value, cause := c.authValue()
	if cause != "" {
		return nil, &Failure{Service: c.declaration.Name, Cause: "was not called: " + cause}
	}
	if id := c.current.Load(); id != nil && id.authValue == value {
		return id, nil
	}
	id := &identity{authValue: value, header: c.fixed.Clone()}
	if value != "" {
		id.header.Set(c.declaration.AuthHeader, value)
	}
	id.redactor = newRedactor(append(secretsInHeader(value), c.fixedSecrets...))
	c.current.Store(id)
	return id, nil
}

func (c *credentials) authValue() (value, cause string) {
	var place string
	switch d := &c.declaration; {
	case d.AuthValueEnv != "":
		place = "the variable that auth-value-env names"
		if value = strings.TrimSpace(os.Getenv(d.AuthValueEnv)); value == "" {
			// A name that does not look like a variable's may be the token, pasted in the wrong place.
			if name := d.AuthValueEnv; name == strings.ToUpper(name) && !mayBeCredential("", name) {
				place += ", " + name + ","
			}
			return "", place + " is not set"
		}
	case d.AuthValueFile != "":
		place = "the file that auth-value-file names"
		content, err := os.ReadFile(d.AuthValueFile)
		if unreadable := (*fs.PathError)(nil); errors.As(err, &unreadable) {
			return "", place + " cannot be read: " + unreadable.Err.Error()
		}
		if value = strings.TrimSpace(strings.TrimPrefix(string(content), "\ufeff")); value == "" {
			return "", place + " is empty"
		}
	}
	if !isHeaderValue(value) {
		return "", place + " holds a line break or another control character"
	}
	return value, ""
}
