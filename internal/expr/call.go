package expr

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/functions"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"
)

// decorator swaps the calls and map literals that CEL has planned for Garnish's.
func (l *language) decorator(tree *ast.AST) interpreter.InterpretableDecoratorV2 {
	entries := map[int64][]ast.EntryExpr{}
	for _, e := range ast.MatchDescendants(ast.NavigateAST(tree), ast.KindMatcher(ast.MapKind)) {
		entries[e.ID()] = e.AsMap().Entries()
	}
	return func(planned interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
		switch planned := planned.(type) {
		case interpreter.InterpretableCall:
			return l.newCall(planned), nil
		case interpreter.InterpretableConstructor:
			if planned.Type() == types.MapType {
				return &objectLiteral{id: planned.ID(), entries: entries[planned.ID()], parts: planned.InitVals()}, nil
			}
			if planned.Type() != types.ListType {
				return nil, fmt.Errorf("%s{…} is not available: write a map", planned.Type().TypeName())
			}
		}
		return planned, nil
	}
}

// call runs one function or operator.
//
// Declaring more overloads would not do. CEL's functions switch on concrete types, so
// none would accept a number that carries its text, and its cost tracker charges after
// a call has already allocated. Here every call passes one place that can pay first,
// let Garnish's version answer, and otherwise hand CEL's the plain values it expects.
type call struct {
	id      int64
	name    string
	args    []interpreter.InterpretableV2
	own     function
	library *functions.Overload
}

// A function returns nil to leave these arguments to CEL's version. It must not keep args.
type function func(e *evaluation, args []ref.Val) ref.Val

func (l *language) newCall(planned interpreter.InterpretableCall) *call {
	name := planned.Function()
	c := &call{id: planned.ID(), name: name, args: planned.Args(), own: ownFunction(name), library: l.library[name]}
	if name != overloads.Matches {
		return c
	}
	if constant, ok := c.args[1].(interpreter.InterpretableConst); ok {
		if pattern, err := regexp.Compile(fmt.Sprint(constant.Value().Value())); err == nil {
			c.own = matcher(pattern)
		}
	}
	return c
}

func (c *call) ID() int64 { return c.id }

func (c *call) Eval(vars interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(vars, c.Exec)
}

func (c *call) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	e := evaluationOf(frame)
	e.spend(1)
	if e.stack == nil {
		e.stack = make([]ref.Val, 0, 8)
	}
	base := len(e.stack)
	for _, arg := range c.args {
		v := arg.Exec(frame)
		if types.IsError(v) && c.name != operators.NotStrictlyFalse {
			e.stack = e.stack[:base]
			return v
		}
		e.stack = append(e.stack, v)
	}
	args := e.stack[base:]
	e.stack = e.stack[:base]
	if c.own != nil {
		if result := c.own(e, args); result != nil {
			return result
		}
	}
	return c.callLibrary(e, args)
}

// callLibrary tries the arguments as they are, then with their numbers as doubles, then as integers.
func (c *call) callLibrary(e *evaluation, args []ref.Val) ref.Val {
	e.spendOnLibraryCall(c.name, args)
	for _, convert := range []func(ref.Val) ref.Val{plain, doubleIfNumber, intIfWhole} {
		converted := make([]ref.Val, len(args))
		for i, arg := range args {
			converted[i] = convert(arg)
		}
		result := invoke(c.library, converted)
		if failure, failed := result.(*types.Err); result != nil && (!failed || !strings.HasPrefix(failure.Error(), "no such overload")) {
			return result
		}
	}
	names := make([]string, len(args))
	for i, arg := range args {
		names[i] = typeName(arg)
	}
	shown, isOperator := operators.FindReverse(c.name)
	if !isOperator {
		shown = strings.ReplaceAll(c.name, "@", "")
	}
	return types.NewErr("'%s' cannot be applied to %s", shown, strings.Join(names, " and "))
}

// invoke returns nil if the function does not take these arguments.
func invoke(f *functions.Overload, args []ref.Val) ref.Val {
	if f == nil {
		return nil
	}
	if f.OperandTrait != 0 && !args[0].Type().HasTrait(f.OperandTrait) {
		return nil
	}
	switch {
	case len(args) == 1 && f.Unary != nil:
		return f.Unary(args[0])
	case len(args) == 2 && f.Binary != nil:
		return f.Binary(args[0], args[1])
	case f.Function != nil:
		return f.Function(args...)
	}
	return nil
}

// spendOnLibraryCall pays for what one of CEL's functions may read and write.
func (e *evaluation) spendOnLibraryCall(name string, args []ref.Val) {
	if slices.Contains([]string{overloads.Size, "first", "last", "hasValue", "value", overloads.TypeConvertType}, name) {
		e.spend(textLength(args[0]) / bytesPerStep)
		return
	}
	for _, arg := range args {
		e.spendOn(arg)
	}
	switch name {
	case "lists.range":
		if n, ok := intIfWhole(args[0]).(types.Int); ok {
			e.spend(int(max(n, 0)))
		}
	case "replace":
		text, _ := args[0].(types.String)
		old, _ := args[1].(types.String)
		e.spend(strings.Count(string(text), string(old)) * length(args[2]) / bytesPerStep)
	case "join", "indexOf", "lastIndexOf", overloads.Matches:
		if len(args) > 1 {
			e.spend(length(args[0]) * length(args[1]) / bytesPerStep / bytesPerStep)
		}
	case "hasAny", "hasAll", "hasOnly", "hasExactly":
		e.spend(length(args[0]) * length(args[1]))
	}
}

// objectLiteral builds {"a": 1, ?"b": value.?b} with its members in the order written.
type objectLiteral struct {
	id      int64
	entries []ast.EntryExpr
	parts   []interpreter.InterpretableV2 // name, value, name, value…
}

func (l *objectLiteral) ID() int64 { return l.id }

func (l *objectLiteral) Eval(vars interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(vars, l.Exec)
}

func (l *objectLiteral) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	evaluationOf(frame).spend(1 + len(l.entries))
	built := &object{members: make([]member, 0, len(l.entries))}
	for i, entry := range l.entries {
		key := l.parts[2*i].Exec(frame)
		if types.IsError(key) {
			return key
		}
		name, ok := memberName(key)
		if !ok {
			return types.NewErr("a member's name must be text, a whole number or a bool, not %s", typeName(key))
		}
		value := l.parts[2*i+1].Exec(frame)
		if types.IsError(value) {
			return value
		}
		if optional, ok := value.(*types.Optional); ok && entry.AsMapEntry().IsOptional() {
			if !optional.HasValue() {
				continue
			}
			value = optional.GetValue()
		}
		built.set(name, value)
	}
	return built
}
