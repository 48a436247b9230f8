package config

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/garnish/garnish/internal/kafka"
	"github.com/garnish/garnish/internal/record"
	"github.com/garnish/garnish/internal/service"
)

const (
	prefix         = "garnish."
	servicesPrefix = prefix + "services."
	anyName        = "NAME"
	headersKey     = "headers." + anyName
)

var (
	placeholder    = regexp.MustCompile(`\$\{[^}]*\}`)
	errPlaceholder = errors.New("${…} is not expanded; set this key's own variable, or name a credential's variable in an -env setting")
)

// setting is one key of a T, which is the process's Config or a service's Declaration.
type setting[T any] struct {
	key string
	// fallback is the default, as it would be written.
	fallback string
	required bool
	// verbatim values keep their quotes, and may hold " #" and "${".
	verbatim bool
	about    string
	set      func(target *T, text string) error
}

func into[T, V any](field func(*T) *V, parse func(string) (V, error)) func(*T, string) error {
	return func(target *T, text string) error {
		var value V
		if text != "" {
			var err error
			if value, err = parse(text); err != nil {
				return err
			}
		}
		*field(target) = value
		return nil
	}
}

// apply takes an empty text for the default.
func (s *setting[T]) apply(target *T, text string) error {
	if !s.verbatim {
		if strings.Contains(text, " #") {
			return errors.New("a comment needs a line of its own")
		}
		if placeholder.MatchString(text) {
			return errPlaceholder
		}
		if len(text) >= 2 && text[0] == text[len(text)-1] && (text[0] == '"' || text[0] == '\'') {
			text = text[1 : len(text)-1]
		}
	}
	return s.set(target, cmp.Or(text, s.fallback))
}

func find[T any](settings []setting[T], key string) *setting[T] {
	if i := slices.IndexFunc(settings, func(s setting[T]) bool { return s.key == key }); i >= 0 {
		return &settings[i]
	}
	return nil
}

func keysOf[T any](settings []setting[T]) []string {
	keys := make([]string, len(settings))
	for i, s := range settings {
		keys[i] = s.key
	}
	return keys
}

var processSettings = []setting[Config]{
	{key: "kafka.brokers", fallback: "localhost:9092", about: "Comma-separated `host:port`",
		set: into(func(c *Config) *[]string { return &c.Kafka.Brokers }, brokers)},
	{key: "kafka.tls.enabled", fallback: "false", about: "Encrypts the connections to Kafka",
		set: into(func(c *Config) *bool { return &c.Kafka.TLS.Enabled }, boolean)},
	{key: "kafka.tls.ca-file", about: "PEM file of a private CA. Without it, the system's are trusted",
		set: into(func(c *Config) *string { return &c.Kafka.TLS.CAFile }, plainText)},
	{key: "kafka.tls.cert-file", about: "PEM certificate for mutual TLS",
		set: into(func(c *Config) *string { return &c.Kafka.TLS.CertFile }, plainText)},
	{key: "kafka.tls.key-file", about: "Its unencrypted PEM key",
		set: into(func(c *Config) *string { return &c.Kafka.TLS.KeyFile }, plainText)},
	{key: "kafka.sasl.mechanism", about: "`" + strings.Join(kafka.Mechanisms, "`, `") + "`",
		set: into(func(c *Config) *string { return &c.Kafka.SASL.Mechanism }, oneOf(kafka.Mechanisms...))},
	{key: "kafka.sasl.username", about: "Who signs in to Kafka",
		set: into(func(c *Config) *string { return &c.Kafka.SASL.Username }, plainText)},
	{key: "kafka.sasl.password-env", about: "Names the variable that holds the password",
		set: into(func(c *Config) *string { return &c.Kafka.SASL.PasswordEnv }, variableName)},
	{key: "schema-registry.url", about: "Needed by the `avro`, `protobuf` and `json-schema` serdes",
		set: into(func(c *Config) *string { return &c.Registry.URL }, absoluteURL)},
	{key: "schema-registry.username", about: "For basic authentication",
		set: into(func(c *Config) *string { return &c.Registry.Username }, plainText)},
	{key: "schema-registry.password-env", about: "Names the variable that holds the password",
		set: into(func(c *Config) *string { return &c.Registry.PasswordEnv }, variableName)},
	{key: "schema-registry.ca-file", about: "PEM file of a private CA",
		set: into(func(c *Config) *string { return &c.Registry.CAFile }, plainText)},
	{key: "data-dir", fallback: "./garnish-data", about: "Holds checkpoints. One process at a time can run a given stream from it",
		set: into(func(c *Config) *string { return &c.DataDir }, plainText)},
	{key: "table.cache-size", fallback: "64MiB", about: "Memory for the rows of each table with `storage: disk`",
		set: into(func(c *Config) *int64 { return &c.TableCacheBytes }, byteSize)},
	{key: "console.listen", fallback: "127.0.0.1:8888", about: "Any address but loopback requires a token",
		set: into(func(c *Config) *string { return &c.Console.Listen }, listenAddress)},
	{key: "console.token-env", about: "Names the variable that holds the token, which is sent as `Authorization: Bearer`. It guards everything but health and the sign-in page",
		set: into(func(c *Config) *string { return &c.Console.TokenEnv }, variableName)},
	{key: "console.name", fallback: "garnish", about: "Consoles with one name on one Kafka share their streams",
		set: into(func(c *Config) *string { return &c.Console.Name }, identifier)},
	{key: "console.tls.cert-file", about: "PEM certificate. With it, the console speaks HTTPS",
		set: into(func(c *Config) *string { return &c.Console.CertFile }, plainText)},
	{key: "console.tls.key-file", about: "Its unencrypted PEM key",
		set: into(func(c *Config) *string { return &c.Console.KeyFile }, plainText)},
	{key: "console.allowed-hosts", about: "Comma-separated host names under which the console is reached, besides its own address",
		set: into(func(c *Config) *[]string { return &c.Console.AllowedHosts }, list)},
	{key: "sandbox.enabled", fallback: "false", about: "Declares this console disposable, so that MCP tools may deploy and delete. On in the playground",
		set: into(func(c *Config) *bool { return &c.Sandbox }, boolean)},
	{key: "log.format", fallback: "text", about: "`text` or `json`",
		set: into(func(c *Config) *string { return &c.LogFormat }, oneOf("text", "json"))},
	{key: "log.level", fallback: "info", about: "`debug`, `info`, `warn` or `error`",
		set: into(func(c *Config) *string { return &c.LogLevel }, oneOf("debug", "info", "warn", "error"))},
}

// The defaults here are for the reference and for empty values. A test holds them to service.Declare.
var serviceSettings = []setting[service.Declaration]{
	{key: "kind", required: true, about: "`http-json` is the only kind",
		set: into(func(d *service.Declaration) *string { return &d.Kind }, oneOf(service.KindHTTPJSON))},
	{key: "base-url", required: true, about: "Absolute; may have a path and a query",
		set: into(func(d *service.Declaration) *string { return &d.BaseURL }, absoluteURL)},
	{key: "method", fallback: "POST", about: "Or `GET`, which sends no body",
		set: into(func(d *service.Declaration) *string { return &d.Method }, oneOf("POST", "GET"))},
	{key: "timeout", fallback: "2s", about: "Covers all attempts of one call, and starts when the call gets its turn",
		set: into(func(d *service.Declaration) *time.Duration { return &d.Timeout }, duration)},
	{key: "auth-header", fallback: "Authorization", about: "The header that carries the credential",
		set: into(func(d *service.Declaration) *string { return &d.AuthHeader }, plainText)},
	{key: "auth-value-env", about: "Names the variable that holds the header's whole value, such as `Bearer …`. If it is unset, a call fails without being sent",
		set: into(func(d *service.Declaration) *string { return &d.AuthValueEnv }, variableName)},
	{key: "auth-value-file", about: "The same from a file, which is read at each call, for tokens that rotate",
		set: into(func(d *service.Declaration) *string { return &d.AuthValueFile }, plainText)},
	{key: headersKey, about: "A fixed header"},
	{key: "ca-file", about: "PEM file of a private CA. Without it, the system's are trusted",
		set: into(func(d *service.Declaration) *string { return &d.CAFile }, plainText)},
	{key: "retry-statuses", fallback: "429,500,502,503,504", about: "Tried again until the timeout. Or `none`",
		set: into(func(d *service.Declaration) *[]int { return &d.RetryStatuses }, statuses)},
	{key: "not-found-statuses", fallback: "none", about: "These mean \"no answer\", not a failure",
		set: into(func(d *service.Declaration) *[]int { return &d.NotFoundStatuses }, statuses)},
	{key: "modifies-data", fallback: "false", about: "True bars the service from every design, since a stream repeats calls",
		set: into(func(d *service.Declaration) *bool { return &d.ModifiesData }, boolean)},
	{key: "answer-example", verbatim: true, about: "JSON. The designer copies it into a node that has no simulated answer",
		set: into(func(d *service.Declaration) *record.JSON { return &d.AnswerExample }, jsonValue)},
	{key: "max-in-flight", fallback: "256", about: "Calls at once, per process, over all streams",
		set: into(func(d *service.Declaration) *int { return &d.MaxInFlight }, wholeNumber)},
	{key: "rate-limit", fallback: "none", about: "Attempts a second, per process, over all streams, evenly spaced. May be a fraction",
		set: into(func(d *service.Declaration) *float64 { return &d.RateLimit }, perSecond)},
}
