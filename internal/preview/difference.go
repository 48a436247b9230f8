package preview

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/garnish/garnish/internal/record"
)

// firstDifference says where two JSON values differ, or "" if they are equal. The
// order of members does not count, and numbers are compared by their exact value.
func firstDifference(place string, got, want record.JSON) string {
	parts := differ(decode(got), decode(want))
	if parts == nil {
		return ""
	}
	slices.Reverse(parts)
	return place + strings.Join(parts, "")
}

// decode reads an absent value as null.
func decode(text record.JSON) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	_ = decoder.Decode(&value)
	return value
}

// differ gives a difference and then the steps that lead to it, from the inside out.
func differ(got, want any) []string {
	switch want := want.(type) {
	case map[string]any:
		if got, ok := got.(map[string]any); ok {
			return differInMembers(got, want)
		}
	case []any:
		if got, ok := got.([]any); ok {
			return differInElements(got, want)
		}
	case json.Number:
		if got, ok := got.(json.Number); ok && exactly(got) == exactly(want) {
			return nil
		}
	default:
		if got == want {
			return nil
		}
	}
	return []string{fmt.Sprintf(" is %s, expected %s", brief(got), brief(want))}
}

func differInMembers(got, want map[string]any) []string {
	for _, name := range slices.Sorted(maps.Keys(want)) {
		member, present := got[name]
		if !present {
			return []string{" is missing, expected " + brief(want[name]), "." + name}
		}
		if parts := differ(member, want[name]); parts != nil {
			return append(parts, "."+name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(got)) {
		if _, expected := want[name]; !expected {
			return []string{fmt.Sprintf(" is %s, and is not expected", brief(got[name])), "." + name}
		}
	}
	return nil
}

func differInElements(got, want []any) []string {
	if len(got) != len(want) {
		return []string{fmt.Sprintf(" has a length of %d, expected %d", len(got), len(want))}
	}
	for i := range got {
		if parts := differ(got[i], want[i]); parts != nil {
			return append(parts, fmt.Sprintf("[%d]", i))
		}
	}
	return nil
}

// exactly gives one text for all the spellings of a number: its digits and a power
// of ten, since 1e999999999 is too large to work out.
func exactly(number json.Number) string {
	mantissa, power, _ := strings.Cut(strings.ToLower(string(number)), "e")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	digits := strings.TrimLeft(whole+fraction, "-0")
	significant := strings.TrimRight(digits, "0")
	if significant == "" {
		return "0"
	}
	exponent, _ := new(big.Int).SetString(cmp.Or(power, "0"), 10)
	exponent.Add(exponent, big.NewInt(int64(len(digits)-len(significant)-len(fraction))))
	return fmt.Sprint(strings.HasPrefix(whole, "-"), " ", significant, "e", exponent)
}

// brief shows a decoded value, or a record.JSON, as JSON of a length that fits a message.
func brief(value any) string {
	const longest = 200
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	text := strings.TrimSpace(encoded.String())
	if len(text) > longest {
		return strings.ToValidUTF8(text[:longest], "") + "…"
	}
	return text
}
