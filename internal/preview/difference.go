package preview

import (
	"cmp"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/garnish/garnish/internal/record"
)

// firstDifference says where two JSON values first differ, or "" if they are equal.
// The order of members does not count, and numbers are compared by their exact value.
func firstDifference(place string, got, want record.JSON) string {
	switch kind := record.KindOf(got); {
	case kind != record.KindOf(want):
	case kind == record.Object:
		return memberDifference(place, got, want)
	case kind == record.Array:
		return elementDifference(place, slices.Collect(record.Elements(got)), slices.Collect(record.Elements(want)))
	case kind == record.Null, scalar(got) == scalar(want):
		return ""
	}
	return fmt.Sprintf("%s is %s, expected %s", place, brief(got), brief(want))
}

func memberDifference(place string, got, want record.JSON) string {
	gotMembers, wantMembers := membersOf(got), membersOf(want)
	for name := range record.Members(want) {
		member, present := gotMembers[string(name)]
		if !present {
			return fmt.Sprintf("%s.%s is missing, expected %s", place, name, brief(wantMembers[string(name)]))
		}
		if difference := firstDifference(place+"."+string(name), member, wantMembers[string(name)]); difference != "" {
			return difference
		}
	}
	for name, member := range record.Members(got) {
		if wantMembers[string(name)] == nil {
			return fmt.Sprintf("%s.%s is %s, and is not expected", place, name, brief(member))
		}
	}
	return ""
}

func membersOf(object record.JSON) map[string]record.JSON {
	members := map[string]record.JSON{}
	for name, member := range record.Members(object) {
		members[string(name)] = member
	}
	return members
}

func elementDifference(place string, got, want []record.JSON) string {
	if len(got) != len(want) {
		return fmt.Sprintf("%s has a length of %d, expected %d", place, len(got), len(want))
	}
	for i := range got {
		if difference := firstDifference(fmt.Sprintf("%s[%d]", place, i), got[i], want[i]); difference != "" {
			return difference
		}
	}
	return ""
}

// scalar gives one text for all the spellings of a string, a boolean or a number.
func scalar(v record.JSON) string {
	if record.KindOf(v) != record.Number {
		return string(record.AppendText(nil, v))
	}
	// As digits and a power of ten, since 1e999999999 is too large to work out.
	mantissa, power, _ := strings.Cut(strings.ToLower(string(record.Compact(v))), "e")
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

func brief(v record.JSON) string {
	const longest = 200
	if v == nil {
		return "null"
	}
	text := string(record.Compact(v))
	if len(text) > longest {
		return strings.ToValidUTF8(text[:longest], "") + "…"
	}
	return text
}
