package serde

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/garnish/garnish/internal/record"
)

// protobufPrinter writes a message as JSON. It differs from protojson in that
// 64-bit integers are numbers and the text is the same from build to build.
type protobufPrinter struct{ output }

func (f *protobufFormat) decode(payload []byte) (record.JSON, error) {
	descriptor, wire, err := f.readIndexes(payload)
	if err != nil {
		return nil, err
	}
	message := dynamicpb.NewMessage(descriptor)
	if err := proto.Unmarshal(wire, message); err != nil {
		return nil, fmt.Errorf("the payload is cut short or damaged: %w", err)
	}
	p := protobufPrinter{newOutput(len(wire), 64+2*len(wire))}
	if err := p.message(message); err != nil {
		return nil, err
	}
	return p.json, nil
}

func (p *protobufPrinter) message(message protoreflect.Message) error {
	descriptor := message.Descriptor()
	if unknown := message.GetUnknown(); len(unknown) > 0 {
		number, _, _ := protowire.ConsumeTag(unknown)
		return fmt.Errorf("field number %d is not in message %s, or has another type there", number, descriptor.FullName())
	}
	if printed, err := p.wellKnown(message); printed {
		return err
	}
	if err := p.open('{'); err != nil {
		return err
	}
	for i := range descriptor.Fields().Len() {
		field := descriptor.Fields().Get(i)
		absent := field.HasPresence() && !message.Has(field)
		if oneof := field.ContainingOneof(); absent && oneof != nil && !oneof.IsSynthetic() {
			continue
		}
		p.json = append(append(append(p.json, '"'), field.Name()...), '"', ':')
		if absent && !field.HasDefault() {
			p.json = append(p.json, "null"...)
		} else if err := p.field(field, message.Get(field)); err != nil {
			return at(string(field.Name()), err)
		}
		p.json = append(p.json, ',')
	}
	p.close('}')
	return nil
}

// wellKnown declines a time that has no text, which is then an ordinary message.
func (p *protobufPrinter) wellKnown(message protoreflect.Message) (printed bool, err error) {
	descriptor := message.Descriptor()
	get := func(name protoreflect.Name) protoreflect.Value { return message.Get(fieldOf(message, name)) }
	switch descriptor.FullName() {
	case timestampMessage:
		p.json, printed = protoTimestamps.appendTime(p.json, get("seconds").Int(), get("nanos").Int())
		return printed, nil
	case durationMessage:
		p.json, printed = appendDuration(p.json, get("seconds").Int(), get("nanos").Int())
		return printed, nil
	case decimalMessage:
		p.json, err = appendDecimal(p.json, get("value").Bytes(), int(get("scale").Int()))
		return true, err
	case valueMessage:
		field := cmp.Or(message.WhichOneof(descriptor.Oneofs().Get(0)), fieldOf(message, "null_value"))
		return true, p.single(field, message.Get(field))
	}
	if !standsForField(descriptor) {
		return false, nil
	}
	field := descriptor.Fields().Get(0)
	return true, p.field(field, message.Get(field))
}

// maxDurationSeconds is the 10,000 years that a Duration may last.
const maxDurationSeconds = 315_576_000_000

func appendDuration(dst []byte, seconds, nanos int64) ([]byte, bool) {
	opening := `"`
	if seconds < 0 || nanos < 0 {
		opening, seconds, nanos = `"-`, -seconds, -nanos
	}
	if seconds < 0 || seconds > maxDurationSeconds || nanos < 0 || nanos >= 1e9 {
		return dst, false
	}
	return append(appendFraction(strconv.AppendInt(append(dst, opening...), seconds, 10), nanos), 's', '"'), true
}

func (p *protobufPrinter) field(field protoreflect.FieldDescriptor, value protoreflect.Value) error {
	switch {
	case field.IsMap():
		return p.entries(field.MapValue(), value.Map())
	case field.IsList():
		return p.list(field, value.List())
	}
	return p.single(field, value)
}

func (p *protobufPrinter) list(field protoreflect.FieldDescriptor, list protoreflect.List) error {
	if err := p.open('['); err != nil {
		return err
	}
	for i := range list.Len() {
		if err := cmp.Or(p.single(field, list.Get(i)), p.separate()); err != nil {
			return atIndex(i, err)
		}
	}
	p.close(']')
	return nil
}

// entries writes a map in the order of its keys' text.
func (p *protobufPrinter) entries(field protoreflect.FieldDescriptor, entries protoreflect.Map) error {
	type entry struct {
		key   string
		value protoreflect.Value
	}
	sorted := make([]entry, 0, entries.Len())
	for key, value := range entries.Range {
		sorted = append(sorted, entry{key.String(), value})
	}
	slices.SortFunc(sorted, func(a, b entry) int { return cmp.Compare(a.key, b.key) })
	err := p.open('{')
	if err != nil {
		return err
	}
	for _, e := range sorted {
		if p.json, err = appendString(p.json, []byte(e.key)); err != nil {
			return err
		}
		p.json = append(p.json, ':')
		if err := cmp.Or(p.single(field, e.value), p.separate()); err != nil {
			return at(e.key, err)
		}
	}
	p.close('}')
	return nil
}

func (p *protobufPrinter) single(field protoreflect.FieldDescriptor, value protoreflect.Value) (err error) {
	switch v := value.Interface().(type) {
	case protoreflect.Message:
		return p.message(v)
	case string:
		p.json, err = appendString(p.json, []byte(v))
	case []byte:
		p.json = appendBase64(p.json, v)
	case bool:
		p.json = strconv.AppendBool(p.json, v)
	case int32, int64:
		p.json = strconv.AppendInt(p.json, value.Int(), 10)
	case uint32, uint64:
		p.json = strconv.AppendUint(p.json, value.Uint(), 10)
	case float32:
		p.json = appendFloat(p.json, float64(v), 32)
	case float64:
		p.json = appendFloat(p.json, v, 64)
	case protoreflect.EnumNumber:
		p.enum(field.Enum(), v)
	}
	return err
}

// enum writes the number of a value that the schema has no name for.
func (p *protobufPrinter) enum(enum protoreflect.EnumDescriptor, number protoreflect.EnumNumber) {
	switch named := enum.Values().ByNumber(number); {
	case named == nil:
		p.json = strconv.AppendInt(p.json, int64(number), 10)
	case enum.FullName() == nullEnum:
		p.json = append(p.json, "null"...)
	default:
		p.json = append(append(append(p.json, '"'), named.Name()...), '"')
	}
}
