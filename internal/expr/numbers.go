package expr

import (
	"math"
	"math/big"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

func isInteger(v ref.Val) bool {
	switch v.(type) {
	case types.Int, types.Uint:
		return true
	}
	return false
}

func isNumber(v ref.Val) bool {
	_, ok := asFloat(v)
	return ok
}

func asFloat(v ref.Val) (float64, bool) {
	switch v := v.(type) {
	case types.Int:
		return float64(v), true
	case types.Uint:
		return float64(v), true
	case types.Double:
		return float64(v), true
	case *decimal:
		return float64(v.Double), true
	}
	return 0, false
}

func doubleIfNumber(v ref.Val) ref.Val {
	if f, ok := asFloat(v); ok {
		return types.Double(f)
	}
	return v
}

// wholeNumber gives v as an Int, or as a Uint if only that holds it.
func wholeNumber(v ref.Val) (ref.Val, bool) {
	switch n := plain(v).(type) {
	case types.Int:
		return v, true
	case types.Uint:
		if n > math.MaxInt64 {
			return v, true
		}
		return types.Int(n), true
	case types.Double:
		if f := float64(n); f == math.Trunc(f) && math.Abs(f) <= 1<<53 {
			return types.Int(f), true
		}
	}
	return nil, false
}

func intIfWhole(v ref.Val) ref.Val {
	if whole, ok := wholeNumber(v); ok {
		return whole
	}
	return plain(v)
}

// arithmetic returns nil unless both operands are numbers.
func arithmetic(operator string, a, b ref.Val) ref.Val {
	x, leftIsNumber := asFloat(a)
	y, rightIsNumber := asFloat(b)
	switch {
	case !leftIsNumber || !rightIsNumber:
		return nil
	case y == 0 && (operator == operators.Divide || operator == operators.Modulo):
		return types.NewErr("division by zero")
	case operator != operators.Divide && isInteger(a) && isInteger(b):
		return integerArithmetic(operator, a, b)
	}
	var result float64
	switch operator {
	case operators.Add:
		result = x + y
	case operators.Subtract:
		result = x - y
	case operators.Multiply:
		result = x * y
	case operators.Divide:
		result = x / y
	default:
		result = math.Mod(x, y)
	}
	if math.IsInf(result, 0) || math.IsNaN(result) {
		return types.NewErr("double overflow")
	}
	return types.Double(result)
}

// integerArithmetic is CEL's, which reports overflow. Operands of mixed sign types meet in the one that holds both.
func integerArithmetic(operator string, a, b ref.Val) ref.Val {
	if a.Type() != b.Type() {
		a, b = intIfWhole(a), intIfWhole(b)
	}
	if a.Type() != b.Type() {
		a, b = a.ConvertToType(types.UintType), b.ConvertToType(types.UintType)
		if types.IsError(a) || types.IsError(b) {
			return types.NewErr("integer overflow")
		}
	}
	switch operator {
	case operators.Add:
		return a.(traits.Adder).Add(b)
	case operators.Subtract:
		return a.(traits.Subtractor).Subtract(b)
	case operators.Multiply:
		return a.(traits.Multiplier).Multiply(b)
	}
	return a.(traits.Modder).Modulo(b)
}

// compare orders two values, if they have an order.
func compare(a, b ref.Val) (int, bool) {
	left, ok := plain(a).(traits.Comparer)
	if !ok {
		return 0, false
	}
	order, ok := left.Compare(plain(b)).(types.Int)
	if ok && order == 0 && (rawJSON(a) != nil || rawJSON(b) != nil) {
		// Two long identifiers can share their nearest double.
		if x, y := exactly(a), exactly(b); x != nil && y != nil {
			return x.Cmp(y), true
		}
	}
	return int(order), ok
}

// exactly gives an integer, or a number from a record, to at least maxDigits digits.
// A computed double gives nil: it equals whatever rounds to it.
func exactly(v ref.Val) *big.Float {
	const maxDigits = 100
	f := new(big.Float).SetPrec(4 * maxDigits)
	switch v := v.(type) {
	case types.Int:
		return f.SetInt64(int64(v))
	case types.Uint:
		return f.SetUint64(uint64(v))
	case *decimal:
		if len(v.raw) <= maxDigits {
			f, _ = f.SetString(string(v.raw))
			return f
		}
	}
	return nil
}
