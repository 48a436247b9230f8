package serde

import (
	"bytes"
	"fmt"
	"math/big"
	"strconv"

	"github.com/garnish/garnish/internal/record"
)

// maxDecimalBytes holds any integer of maxDigits digits.
const maxDecimalBytes = 416

// appendDecimal writes unscaled × 10^-scale with all its places. As in Avro
// and Java, unscaled is big-endian two's complement.
func appendDecimal(dst, unscaled []byte, scale int) ([]byte, error) {
	if len(unscaled) > maxDecimalBytes || scale > maxDigits || scale < -maxDigits {
		return dst, fmt.Errorf("a decimal has more than %d digits", maxDigits)
	}
	var buffer [24]byte
	digits := appendTwosComplement(buffer[:0], unscaled)
	if digits[0] == '-' {
		dst, digits = append(dst, '-'), digits[1:]
	}
	whole := len(digits) - scale
	switch {
	case scale == 0:
		return append(dst, digits...), nil
	case scale < 0:
		return strconv.AppendInt(append(append(dst, digits...), 'e'), int64(-scale), 10), nil
	case whole > 0:
		return append(append(append(dst, digits[:whole]...), '.'), digits[whole:]...), nil
	}
	dst = append(dst, "0."...)
	for range -whole {
		dst = append(dst, '0')
	}
	return append(dst, digits...), nil
}

func appendTwosComplement(dst, raw []byte) []byte {
	negative := len(raw) > 0 && raw[0] >= 0x80
	if len(raw) <= 8 {
		var n int64
		if negative {
			n = -1
		}
		for _, b := range raw {
			n = n<<8 | int64(b)
		}
		return strconv.AppendInt(dst, n, 10)
	}
	n := new(big.Int).SetBytes(raw)
	if negative {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(raw))))
	}
	return n.Append(dst, 10)
}

// twosComplement returns n in the fewest bytes that hold it, but at least size.
func twosComplement(n *big.Int, size int) []byte {
	if n.Sign() >= 0 {
		return n.FillBytes(make([]byte, max(size, n.BitLen()/8+1)))
	}
	raw := twosComplement(new(big.Int).Not(n), size)
	for i := range raw {
		raw[i] = ^raw[i]
	}
	return raw
}

func countDigits(n *big.Int) int { return len(new(big.Int).Abs(n).String()) }

// parseOwnScale reads a decimal for a format that stores the scale with each
// value, so that 1.10 keeps both its places.
func parseOwnScale(value record.JSON) (unscaled *big.Int, scale int, err error) {
	mantissa, exponent := splitExponent(value)
	_, fraction, _ := bytes.Cut(mantissa, []byte("."))
	scale = min(max(len(fraction)-exponent, -maxDigits), maxDigits)
	unscaled, err = parseScaled(value, scale)
	return unscaled, scale, err
}

// splitExponent gives the nearest 32-bit exponent to one that is out of range.
func splitExponent(number []byte) (mantissa []byte, exponent int) {
	at := bytes.IndexAny(number, "eE")
	if at < 0 {
		return number, 0
	}
	written, _ := strconv.ParseInt(string(number[at+1:]), 10, 32)
	return number[:at], int(written)
}
