package serde

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

// protobufFormat reads and writes the messages of one .proto file.
type protobufFormat struct {
	file protoreflect.FileDescriptor
	// messages are the file's messages, each followed by those nested in it.
	messages []protoreflect.MessageDescriptor
}

func compileProtobuf(text string, references []source) (format, error) {
	const rootName = "<schema>"
	sources := append([]source{{rootName, text}}, references...)
	find := func(name string) (protocompile.SearchResult, error) {
		i := slices.IndexFunc(sources, func(s source) bool { return s.name == name })
		if i < 0 {
			return builtInProto(name)
		}
		file, err := parseProto(sources[i])
		return protocompile.SearchResult{Proto: file}, err
	}
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(protocompile.ResolverFunc(find))}
	files, err := compiler.Compile(context.Background(), rootName)
	if err != nil {
		return nil, err
	}
	return &protobufFormat{file: files[0], messages: listMessages(files[0].Messages())}, nil
}

// parseProto takes both forms that clients register: .proto text, and a
// descriptor in base64. The text is not held to protoc's rules, because
// Confluent's registry prints maps with an explicit map_entry option.
func parseProto(s source) (*descriptorpb.FileDescriptorProto, error) {
	file := new(descriptorpb.FileDescriptorProto)
	if raw, err := base64.StdEncoding.DecodeString(s.text); err == nil {
		if err := proto.Unmarshal(raw, file); err != nil {
			return nil, err
		}
		file.Name = &s.name
		return file, protorange.Range(file.ProtoReflect(), addJSONName)
	}
	handler := reporter.NewHandler(nil)
	syntax, err := parser.Parse(s.name, strings.NewReader(s.text), handler)
	if err != nil {
		return nil, err
	}
	parsed, err := parser.ResultFromAST(syntax, false, handler)
	if err != nil {
		return nil, err
	}
	file = parsed.FileDescriptorProto()
	return file, protorange.Range(file.ProtoReflect(), dropCustomOptions)
}

// addJSONName fills in what Python leaves out of a descriptor, and the compiler requires.
func addJSONName(values protopath.Values) error {
	if message, ok := values.Index(-1).Value.Interface().(protoreflect.Message); ok {
		if field, ok := message.Interface().(*descriptorpb.FieldDescriptorProto); ok && field.JsonName == nil && field.Extendee == nil {
			field.JsonName = field.Name
		}
	}
	return nil
}

// dropCustomOptions removes options such as (confluent.field_meta). They do not
// change the bytes, and the registry accepts them without their definitions.
func dropCustomOptions(values protopath.Values) error {
	options, ok := values.Index(-1).Value.Interface().(protoreflect.Message)
	if !ok {
		return nil
	}
	field := options.Descriptor().Fields().ByName("uninterpreted_option")
	if field == nil || !options.Has(field) {
		return nil
	}
	list, kept := options.Mutable(field).List(), 0
	for i := range list.Len() {
		if option, ok := list.Get(i).Message().Interface().(*descriptorpb.UninterpretedOption); ok && !option.GetName()[0].GetIsExtension() {
			list.Set(kept, list.Get(i))
			kept++
		}
	}
	list.Truncate(kept)
	return nil
}

func listMessages(messages protoreflect.MessageDescriptors) (all []protoreflect.MessageDescriptor) {
	for i := range messages.Len() {
		if message := messages.Get(i); !message.IsMapEntry() {
			all = append(append(all, message), listMessages(message.Messages())...)
		}
	}
	return all
}

// readIndexes takes the message indexes off a payload: a count, then a path
// through the nested messages. A count of zero stands for the first message.
func (f *protobufFormat) readIndexes(payload []byte) (protoreflect.MessageDescriptor, []byte, error) {
	varints := avroDecoder{rest: payload} // the same zigzag integers
	count, err := varints.long()
	if err != nil {
		return nil, nil, err
	}
	if count < 0 {
		return nil, nil, errors.New("the count of message indexes is negative")
	}
	var message protoreflect.MessageDescriptor
	for choices, step := f.file.Messages(), int64(0); step < max(count, 1); choices, step = message.Messages(), step+1 {
		var index int64
		if count > 0 {
			if index, err = varints.long(); err != nil {
				return nil, nil, err
			}
		}
		if index < 0 || index >= int64(choices.Len()) || choices.Get(int(index)).IsMapEntry() {
			return nil, nil, fmt.Errorf("message index %d names no message of the schema", index)
		}
		message = choices.Get(int(index))
	}
	return message, varints.rest, nil
}

func appendIndexes(dst []byte, message protoreflect.MessageDescriptor) []byte {
	var indexes []int64
	for d := protoreflect.Descriptor(message); d.Parent() != nil; d = d.Parent() {
		indexes = append(indexes, int64(d.Index()))
	}
	if len(indexes) == 1 && indexes[0] == 0 {
		return append(dst, 0)
	}
	dst = binary.AppendVarint(dst, int64(len(indexes)))
	for _, index := range slices.Backward(indexes) {
		dst = binary.AppendVarint(dst, index)
	}
	return dst
}

func (f *protobufFormat) hasField(path []string) bool {
	return slices.ContainsFunc(f.messages, func(message protoreflect.MessageDescriptor) bool { return messageHasField(message, path) })
}

func messageHasField(message protoreflect.MessageDescriptor, path []string) bool {
	switch {
	case len(path) == 0:
		return true
	case message == nil:
		return false
	case message.FullName() == structMessage, message.FullName() == valueMessage:
		return true
	}
	field := message.Fields().ByName(protoreflect.Name(path[0]))
	switch {
	case field == nil || len(path) == 1:
		return field != nil
	case field.IsMap():
		return messageHasField(field.MapValue().Message(), path[2:])
	case field.IsList():
		return isIndex(path[1]) && messageHasField(field.Message(), path[2:])
	}
	return messageHasField(field.Message(), path[1:])
}
