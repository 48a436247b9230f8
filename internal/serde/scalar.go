package serde

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/garnish/garnish/internal/record"
)

// maxDigits bounds the digits of a decimal, so that 1e999999999 or a megabyte
// of mantissa costs no time.
const maxDigits = 1000

var errNotUTF8 = errors.New("a string is not UTF-8")

func appendString(dst, text []byte) ([]byte, error) {
	dst, err := jsontext.AppendQuote(dst, text)
	if err != nil {
		return dst, errNotUTF8
	}
	return dst, nil
}

func appendBase64(dst, raw []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), raw), '"')
}

// appendFloat writes the shortest number that reads back the same. JSON has
// no NaN or infinities, so they are strings, spelled as in Protobuf's JSON.
func appendFloat(dst []byte, f float64, bits int) []byte {
	switch size := math.Abs(f); {
	case size >= 1 && (size < 1<<24 || (bits == 64 && size < 1<<53)) && f == math.Trunc(f): // counters, and much quicker
		return strconv.AppendInt(dst, int64(f), 10)
	case math.IsNaN(f):
		return append(dst, `"NaN"`...)
	case math.IsInf(f, 1):
		return append(dst, `"Infinity"`...)
	case math.IsInf(f, -1):
		return append(dst, `"-Infinity"`...)
	case size != 0 && (size < 1e-6 || size >= 1e21):
		return strconv.AppendFloat(dst, f, 'e', -1, bits)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, bits)
}

// mismatch is the error for a value of the wrong sort.
func mismatch(want string, value record.JSON) error {
	return fmt.Errorf("expected %s, got %s", want, excerpt(value))
}

func excerpt(value record.JSON) string {
	const most = 40
	if value = record.Compact(value); len(value) > most {
		return string(bytes.ToValidUTF8(value[:most], nil)) + "…"
	}
	return string(value)
}

func parseString(value record.JSON) ([]byte, error) {
	if record.KindOf(value) != record.String {
		return nil, mismatch("a string", value)
	}
	if bytes.IndexByte(value, '\\') < 0 {
		return value[1 : len(value)-1], nil
	}
	text, err := jsontext.AppendUnquote(nil, value)
	if err != nil {
		return nil, errNotUTF8 // half a surrogate pair
	}
	return text, nil
}

func parseBase64(value record.JSON) ([]byte, error) {
	// The decoder would skip line breaks.
	if text, err := parseString(value); err == nil && !bytes.ContainsAny(text, "\r\n") {
		if raw, err := base64.StdEncoding.Strict().AppendDecode([]byte{}, text); err == nil {
			return raw, nil
		}
	}
	return nil, mismatch("bytes in base64", value)
}

// parseScaled returns value × 10^scale, which must be whole.
func parseScaled(value record.JSON, scale int) (*big.Int, error) {
	if record.KindOf(value) != record.Number {
		return nil, mismatch("a number", value)
	}
	mantissa, exponent := splitExponent(value)
	whole, fraction, _ := bytes.Cut(bytes.TrimPrefix(mantissa, []byte("-")), []byte("."))
	digits := bytes.TrimLeft(bytes.Join([][]byte{whole, fraction}, nil), "0")
	significant := bytes.TrimRight(digits, "0")
	zeros := exponent + scale - len(fraction) + len(digits) - len(significant)
	switch {
	case len(significant) == 0:
		return new(big.Int), nil
	case zeros < 0 && scale == 0:
		return nil, mismatch("a whole number", value)
	case zeros < 0:
		return nil, fmt.Errorf("%s has more than the %d decimal places that the schema allows", excerpt(value), scale)
	case len(significant)+zeros > maxDigits:
		return nil, fmt.Errorf("%s has more than %d digits", excerpt(value), maxDigits)
	}
	n, _ := new(big.Int).SetString(string(significant)+string(bytes.Repeat([]byte("0"), zeros)), 10)
	if value[0] == '-' {
		n.Neg(n)
	}
	return n, nil
}

// parseInt also takes 2.0 and 2e3, since JSON does not tell them from integers.
func parseInt(value record.JSON, bits int) (int64, error) {
	if n, err := strconv.ParseInt(string(value), 10, bits); err == nil {
		return n, nil
	}
	n, err := parseScaled(value, 0)
	if err != nil {
		return 0, err
	}
	if !n.IsInt64() || (bits == 32 && n.Int64() != int64(int32(n.Int64()))) {
		return 0, fmt.Errorf("%s does not fit in a %d-bit integer", excerpt(value), bits)
	}
	return n.Int64(), nil
}

func parseUint(value record.JSON, bits int) (uint64, error) {
	n, err := parseScaled(value, 0)
	if err != nil {
		return 0, err
	}
	if n.Sign() < 0 || n.BitLen() > bits {
		return 0, fmt.Errorf("%s does not fit in an unsigned %d-bit integer", excerpt(value), bits)
	}
	return n.Uint64(), nil
}

// parseFloat refuses a number that would not read back as it is written: one
// with more digits than the type holds, or out of its range.
func parseFloat(value record.JSON, bits int) (float64, error) {
	switch string(value) {
	case `"NaN"`:
		return math.Float64frombits(0x7ff8 << 48), nil // Java's and Python's NaN, not Go's
	case `"Infinity"`:
		return math.Inf(1), nil
	case `"-Infinity"`:
		return math.Inf(-1), nil
	}
	if record.KindOf(value) != record.Number {
		return 0, mismatch("a number", value)
	}
	f, err := strconv.ParseFloat(string(value), bits)
	if err != nil {
		return 0, fmt.Errorf("%s does not fit in a %d-bit float", excerpt(value), bits)
	}
	var written, kept [32]byte
	digits := significantDigits(written[:0], value)
	// Some writers print 17 digits where fewer would do. That loses nothing either.
	for _, precision := range []int{-1, min(len(digits), maxDigits) - 1} {
		if bytes.Equal(digits, significantDigits(nil, strconv.AppendFloat(kept[:0], f, 'e', precision, bits))) {
			return f, nil
		}
	}
	return 0, fmt.Errorf("%s would be rounded to %s in a %d-bit float", excerpt(value), appendFloat(nil, f, bits), bits)
}

// significantDigits appends a number's digits without the zeros at either end.
func significantDigits(dst, number []byte) []byte {
	for _, c := range number {
		if c == 'e' || c == 'E' {
			break
		}
		if c >= '0' && c <= '9' {
			dst = append(dst, c)
		}
	}
	return bytes.Trim(dst, "0")
}
