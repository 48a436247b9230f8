package expr

import (
	"bytes"
	"regexp"
	"slices"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// ownFunction gives Garnish's version of a function that computes with numbers,
// compares them or passes them along, and nil for any other.
func ownFunction(name string) function {
	switch name {
	case plainFunction:
		return func(_ *evaluation, args []ref.Val) ref.Val { return plain(args[0]) }
	case overloads.TypeConvertDyn:
		return func(_ *evaluation, args []ref.Val) ref.Val { return args[0] }
	case operators.NotStrictlyFalse:
		return func(_ *evaluation, args []ref.Val) ref.Val { return types.Bool(args[0] != types.False) }
	case "optional.of", "optional.ofNonZeroValue":
		return optionalOf(name == "optional.of")
	case operators.Add:
		return add
	case operators.Subtract, operators.Multiply, operators.Divide, operators.Modulo:
		return func(_ *evaluation, args []ref.Val) ref.Val { return arithmetic(name, args[0], args[1]) }
	case operators.Equals, operators.NotEquals:
		want := name == operators.Equals
		return func(e *evaluation, args []ref.Val) ref.Val { return types.Bool(e.equal(args[0], args[1]) == want) }
	case operators.Less:
		return ordering(-1, -1)
	case operators.LessEquals:
		return ordering(-1, 0)
	case operators.Greater:
		return ordering(1, 1)
	case operators.GreaterEquals:
		return ordering(1, 0)
	case operators.In:
		return contains
	case overloads.TypeConvertString:
		return numberAsText
	case "math.ceil", "math.floor", "math.round", "math.trunc":
		return alreadyWhole
	case "math.@min":
		return extreme(-1)
	case "math.@max":
		return extreme(1)
	case "sort", "@sortByAssociatedKeys":
		return sorted
	case "distinct":
		return distinct
	case "format", "hasAny", "hasAll", "hasOnly", "hasExactly":
		return withPlainElements
	}
	return nil
}

func optionalOf(keepZero bool) function {
	return func(_ *evaluation, args []ref.Val) ref.Val {
		if v, ok := args[0].(traits.Zeroer); ok && !keepZero && v.IsZeroValue() {
			return types.OptionalNone
		}
		return types.OptionalOf(args[0])
	}
}

func add(e *evaluation, args []ref.Val) ref.Val {
	if growing, ok := args[0].(traits.MutableLister); ok { // the result of map() or filter() so far
		e.spend(length(args[1]))
		return growing.Add(args[1])
	}
	return arithmetic(operators.Add, args[0], args[1])
}

func (e *evaluation) equal(a, b ref.Val) bool {
	e.spend(1 + min(textLength(a), textLength(b))/bytesPerStep)
	if isNumber(a) {
		order, ok := compare(a, b)
		return ok && order == 0
	}
	if left, right := rawJSON(a), rawJSON(b); left != nil && right != nil {
		e.spend(max(len(left), len(right)) / bytesPerStep / bytesPerStep)
		if bytes.Equal(left, right) {
			return true
		}
	}
	switch a := a.(type) {
	case *object:
		b, ok := b.(*object)
		return ok && len(a.all()) == len(b.all()) && !slices.ContainsFunc(a.members, func(m member) bool {
			other, found := b.Find(m.name)
			return !found || !e.equal(m.value, other)
		})
	case traits.Lister:
		b, ok := b.(traits.Lister)
		if !ok || length(a) != length(b) {
			return false
		}
		for i := range types.Int(length(a)) {
			if !e.equal(a.Get(i), b.Get(i)) {
				return false
			}
		}
		return true
	case *types.Optional:
		b, ok := b.(*types.Optional)
		return ok && a.HasValue() == b.HasValue() && (!a.HasValue() || e.equal(a.GetValue(), b.GetValue()))
	}
	return types.Equal(a, b) == types.True
}

// ordering holds when the comparison gives either of two results.
func ordering(either, or int) function {
	return func(e *evaluation, args []ref.Val) ref.Val {
		e.spend(textLength(args[0]) / bytesPerStep)
		order, ok := compare(args[0], args[1])
		if !ok {
			return nil
		}
		return types.Bool(order == either || order == or)
	}
}

func contains(e *evaluation, args []ref.Val) ref.Val {
	switch within := args[1].(type) {
	case *object:
		return within.Contains(args[0])
	case traits.Lister:
		for i := range types.Int(length(within)) {
			if e.equal(args[0], within.Get(i)) {
				return types.True
			}
		}
		return types.False
	}
	return nil
}

func numberAsText(e *evaluation, args []ref.Val) ref.Val {
	if !isNumber(args[0]) {
		return nil
	}
	e.spendOn(args[0])
	text, err := appendJSON(nil, args[0])
	if err != nil {
		return types.WrapErr(err)
	}
	return types.String(text)
}

func alreadyWhole(_ *evaluation, args []ref.Val) ref.Val {
	if isInteger(args[0]) {
		return args[0]
	}
	return nil
}

func extreme(direction int) function {
	return func(e *evaluation, args []ref.Val) ref.Val {
		if list, ok := args[0].(traits.Lister); ok && len(args) == 1 {
			e.spend(length(list))
			args = elementsOf(list)
		}
		var best ref.Val
		for _, candidate := range args {
			if !isNumber(candidate) {
				return types.NewErr("math.least and math.greatest take numbers, not %s", typeName(candidate))
			}
			if best == nil {
				best = candidate
			} else if order, _ := compare(candidate, best); order == direction {
				best = candidate
			}
		}
		return best
	}
}

// sorted is a stable sort of the first argument by the last, which for sort() is the same list.
func sorted(e *evaluation, args []ref.Val) ref.Val {
	list, isList := args[0].(traits.Lister)
	keys, hasKeys := args[len(args)-1].(traits.Lister)
	if !isList || !hasKeys {
		return nil
	}
	pairs := make([]member, length(list))
	for i := range pairs {
		pairs[i] = member{name: keys.Get(types.Int(i)), value: list.Get(types.Int(i))}
	}
	var failure ref.Val
	slices.SortStableFunc(pairs, func(a, b member) int {
		e.spend(1 + min(textLength(a.name), textLength(b.name))/bytesPerStep/bytesPerStep)
		order, ok := compare(a.name, b.name)
		if !ok {
			failure = types.NewErr("cannot sort %s with %s", typeName(b.name), typeName(a.name))
		}
		return order
	})
	if failure != nil {
		return failure
	}
	values := make([]ref.Val, len(pairs))
	for i, pair := range pairs {
		values[i] = pair.value
	}
	return newList(values)
}

func distinct(e *evaluation, args []ref.Val) ref.Val {
	list, ok := args[0].(traits.Lister)
	if !ok {
		return nil
	}
	var kept []ref.Val
	alike := map[any][]ref.Val{} // only values under one key can be equal
	for _, v := range elementsOf(list) {
		e.spend(1 + textLength(v)/bytesPerStep)
		var key any
		if _, isText := v.(types.String); isText {
			key = v
		} else if isNumber(v) {
			key = doubleIfNumber(v)
		}
		if !slices.ContainsFunc(alike[key], func(seen ref.Val) bool { return e.equal(seen, v) }) {
			alike[key] = append(alike[key], v)
			kept = append(kept, v)
		}
	}
	return newList(kept)
}

// withPlainElements prepares the arguments of those of CEL's functions that look at numbers inside lists.
func withPlainElements(e *evaluation, args []ref.Val) ref.Val {
	for i, arg := range args {
		args[i] = e.plainThroughout(arg)
	}
	return nil
}

func (e *evaluation) plainThroughout(v ref.Val) ref.Val {
	e.spend(1 + len(rawJSON(v))/bytesPerStep/bytesPerStep)
	switch v := v.(type) {
	case *object:
		copied := &object{}
		for _, m := range v.all() {
			copied.set(m.name, e.plainThroughout(m.value))
		}
		return copied
	case traits.Lister:
		elements := elementsOf(v)
		for i, element := range elements {
			elements[i] = e.plainThroughout(element)
		}
		return newList(elements)
	}
	return plain(v)
}

// matcher is matches() with a pattern that was compiled once.
func matcher(pattern *regexp.Regexp) function {
	return func(e *evaluation, args []ref.Val) ref.Val {
		text, ok := args[0].(types.String)
		if !ok {
			return nil
		}
		e.spend(len(text))
		return types.Bool(pattern.MatchString(string(text)))
	}
}
