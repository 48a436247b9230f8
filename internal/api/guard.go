package api

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/garnish/garnish/internal/config"
)

const maxRequestBytes = 16 << 20

const tooLargeMessage = "the request is larger than the limit of 16 MiB"

// The page's component library and editor write style attributes, hence 'unsafe-inline' for styles alone.
const contentSecurityPolicy = "default-src 'self'; script-src 'self'; style-src 'self' 'unsafe-inline'; " +
	"img-src 'self' data: blob:; font-src 'self' data:; object-src 'none'; base-uri 'none'; " +
	"form-action 'self'; frame-ancestors 'none'"

// guard stands before every route.
//
// A console on loopback has no token, so its danger is a web page in the operator's own browser.
// Such a page can send a request across sites, which Origin and Sec-Fetch-Site give away, or point
// its own name at 127.0.0.1, which only Host gives away. An IP address cannot be repointed, so any
// is accepted as Host; a name must be one that the operator chose.
type guard struct {
	next   http.Handler
	hosts  map[string]bool
	locked bool
	token  [sha256.Size]byte // hashed, so that a comparison's time tells nothing of its length
}

func newGuard(cfg *config.Config, next http.Handler) (*guard, error) {
	token, err := tokenOf(cfg)
	if err != nil {
		return nil, err
	}
	g := &guard{next: next, hosts: map[string]bool{"localhost": true}, locked: token != "", token: sha256.Sum256([]byte(token))}
	for _, host := range append([]string{cfg.Console.Listen}, cfg.Console.AllowedHosts...) {
		g.hosts[hostName(host)] = true
	}
	return g, nil
}

func (g *guard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", contentSecurityPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("X-Frame-Options", "DENY")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")

	switch {
	case !g.knowsHost(r.Host):
		writeError(w, http.StatusForbidden, fmt.Sprintf("the host '%s' is not this console's; if it is meant to be, add it to garnish.console.allowed-hosts", hostName(r.Host)))
	case crossesSites(r):
		writeError(w, http.StatusForbidden, "requests from another site are refused")
	case !isOpen(r) && !g.signedIn(r):
		header.Set("WWW-Authenticate", `Bearer realm="garnish"`)
		writeError(w, http.StatusUnauthorized, "the token is missing or wrong; send it as 'Authorization: Bearer TOKEN'")
	case r.ContentLength > maxRequestBytes:
		writeError(w, http.StatusRequestEntityTooLarge, tooLargeMessage)
	default:
		g.next.ServeHTTP(w, r)
	}
}

func (g *guard) knowsHost(host string) bool {
	name := hostName(host)
	_, err := netip.ParseAddr(name)
	return err == nil || g.hosts[name]
}

func hostName(host string) string {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	return strings.ToLower(strings.TrimSuffix(strings.Trim(host, "[]"), "."))
}

// crossesSites is stricter than http.CrossOriginProtection, which lets every GET through. Only a
// link to the page may come from elsewhere.
func crossesSites(r *http.Request) bool {
	if origin := r.Header.Get("Origin"); origin != "" {
		if parsed, err := url.Parse(origin); err != nil || !strings.EqualFold(parsed.Host, r.Host) {
			return true
		}
	}
	site := r.Header.Get("Sec-Fetch-Site")
	return site != "" && site != "same-origin" && site != "none" && !isOpen(r)
}

// isOpen reports whether the request is for health or for the page, which holds no data.
func isOpen(r *http.Request) bool {
	return (r.Method == http.MethodGet || r.Method == http.MethodHead) && !holdsData(r.URL.Path)
}

// holdsData must not clean the path: the router does not take an escaped "../" for a step up.
func holdsData(path string) bool {
	first, _, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	return first == "api" || first == "mcp" || first == "metrics" || first == "openapi.json"
}

func (g *guard) signedIn(r *http.Request) bool {
	if !g.locked {
		return true
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	given := sha256.Sum256([]byte(strings.TrimSpace(token)))
	return strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(given[:], g.token[:]) == 1
}
