// Package service calls the HTTP services that the operator declared: one call for a
// record, with retries, limits, a cache and a way through outages. Nothing that it
// returns holds a service's address or a credential.
package service

import (
	"fmt"
	"math"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/garnish/garnish/internal/record"
)

// KindHTTPJSON is the only kind of service.
const KindHTTPJSON = "http-json"

// Declaration is what the operator says about one service. Start from Declare, which
// sets the defaults.
type Declaration struct {
	Name    string
	Kind    string
	BaseURL string `json:"-"`
	Method  string
	// Timeout covers all attempts of one call.
	Timeout    time.Duration
	AuthHeader string
	// AuthValueEnv and AuthValueFile say where the header's value is. It is read at each call.
	AuthValueEnv     string
	AuthValueFile    string
	Headers          map[string]string `json:"-"`
	CAFile           string
	RetryStatuses    []int
	NotFoundStatuses []int
	ModifiesData     bool
	AnswerExample    record.JSON
	// MaxInFlight and RateLimit (attempts a second; 0 is none) hold for the whole process.
	MaxInFlight int
	RateLimit   float64
}

// Declare returns an http-json service with every other setting at its default.
func Declare(name, baseURL string) Declaration {
	return Declaration{
		Name:          name,
		Kind:          KindHTTPJSON,
		BaseURL:       baseURL,
		Method:        http.MethodPost,
		Timeout:       2 * time.Second,
		AuthHeader:    "Authorization",
		RetryStatuses: []int{429, 500, 502, 503, 504},
		MaxInFlight:   256,
	}
}

// String is the service's name, so that printing a declaration cannot show its address.
func (d Declaration) String() string { return d.Name }

// SettingError says which setting of a declaration is wrong, without repeating a value
// that could be a credential.
type SettingError struct {
	Service string
	Setting string
	Cause   string
}

func (e *SettingError) Error() string {
	return fmt.Sprintf("garnish.services.%s.%s: %s", e.Service, e.Setting, e.Cause)
}

var (
	headerName = regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")
	// Garnish writes these itself. It can decompress only what its own Accept-Encoding names.
	transportHeaders = []string{"Accept-Encoding", "Connection", "Content-Length", "Transfer-Encoding", "Upgrade"}
)

// Validate returns a *SettingError for the first setting that makes the service unusable.
// It reads no file and no variable.
func (d Declaration) Validate() error {
	wrong := func(setting, format string, args ...any) error {
		return &SettingError{Service: d.Name, Setting: setting, Cause: fmt.Sprintf(format, args...)}
	}
	switch {
	case d.Kind == "":
		return wrong("kind", "is required; write %s", KindHTTPJSON)
	case d.Kind != KindHTTPJSON:
		return wrong("kind", "%q is not known; the only kind is %s", d.Kind, KindHTTPJSON)
	case d.BaseURL == "":
		return wrong("base-url", "is required")
	case !isAbsolute(d.BaseURL):
		return wrong("base-url", "must be an absolute http:// or https:// URL with no #fragment")
	case d.Method != http.MethodPost && d.Method != http.MethodGet:
		return wrong("method", "%q is not POST or GET", d.Method)
	case d.Timeout <= 0:
		return wrong("timeout", "must be more than zero")
	case !headerName.MatchString(d.AuthHeader):
		return wrong("auth-header", "must be a header's name; its value goes in the variable that auth-value-env names")
	case d.AuthValueEnv != "" && d.AuthValueFile != "":
		return wrong("auth-value-file", "cannot be set together with auth-value-env")
	case d.MaxInFlight < 1:
		return wrong("max-in-flight", "must be 1 or more")
	case d.RateLimit < 0 || math.IsNaN(d.RateLimit) || math.IsInf(d.RateLimit, 0):
		return wrong("rate-limit", "must be a number of attempts a second, more than zero")
	}
	for name, value := range d.Headers {
		switch {
		case !headerName.MatchString(name):
			return wrong("headers."+name, "is not a header's name")
		case slices.Contains(transportHeaders, http.CanonicalHeaderKey(name)):
			return wrong("headers."+name, "is a header that Garnish sets itself")
		case !isHeaderValue(value):
			return wrong("headers."+name, "holds a line break or another control character")
		}
	}
	for _, status := range d.RetryStatuses {
		if status < 300 || status > 599 {
			return wrong("retry-statuses", "%d is not a status from 300 to 599", status)
		}
	}
	for _, status := range d.NotFoundStatuses {
		if status < 200 || status > 599 {
			return wrong("not-found-statuses", "%d is not a status from 200 to 599", status)
		}
		if slices.Contains(d.RetryStatuses, status) {
			return wrong("not-found-statuses", "%d is also one of retry-statuses", status)
		}
	}
	return nil
}

func isAbsolute(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" && u.Fragment == ""
}

func isHeaderValue(value string) bool {
	return !strings.ContainsFunc(value, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f })
}

// Declarations are all the services of a process.
type Declarations []Declaration

// Find returns the service of that name, compared without case and dashes.
func (ds Declarations) Find(name string) (Declaration, bool) {
	folded := FoldName(name)
	for _, d := range ds {
		if FoldName(d.Name) == folded {
			return d, true
		}
	}
	return Declaration{}, false
}

// Names lists the services as they were spelled.
func (ds Declarations) Names() []string {
	names := make([]string, len(ds))
	for i, d := range ds {
		names[i] = d.Name
	}
	return names
}

// FoldName returns the form in which two names of one service are equal.
func FoldName(name string) string {
	return strings.ToLower(strings.ReplaceAll(name, "-", ""))
}
