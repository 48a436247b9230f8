package design

import (
	"bytes"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

// The parser says only where a node starts. These methods find where it ends.

const whitespace = " \t\n"

var (
	anchorsAndTags = regexp.MustCompile(`^([&!][^\s,\[\]{}]*\s*)*`)
	doubleQuoted   = regexp.MustCompile(`^"(?s:[^"\\]|\\.)*"`)
	singleQuoted   = regexp.MustCompile(`^'([^']|'')*'`)
	upToColon      = regexp.MustCompile(`^([ \t]*:)?`)
	upToClosing    = regexp.MustCompile(`^(\s|,|#[^\n]*)*[\]}]`)
)

func (e editor) start(node *yaml.Node) int {
	offset := 0
	for range node.Line - 1 {
		offset = min(e.lineEnd(offset)+1, len(e.text))
	}
	for range node.Column - 1 {
		_, size := utf8.DecodeRune(e.text[offset:])
		offset += size
	}
	return offset
}

func (e editor) end(node *yaml.Node) int {
	count := entryCount(node)
	switch {
	case isBlock(node):
		return e.entryEnd(node, count-1)
	case count > 0:
		return e.skip(e.entryEnd(node, count-1), upToClosing)
	case isAbsent(node):
		return e.start(node)
	}
	start := e.skipAnchor(e.start(node))
	switch {
	case node.Kind == yaml.AliasNode:
		return e.skipWords(start, "*"+node.Value)
	case node.Kind != yaml.ScalarNode:
		return e.skip(min(start+1, len(e.text)), upToClosing)
	case node.Style&yaml.DoubleQuotedStyle != 0:
		return e.skip(start, doubleQuoted)
	case node.Style&yaml.SingleQuotedStyle != 0:
		return e.skip(start, singleQuoted)
	case node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		return e.skipWords(e.lineEnd(start), node.Value)
	default:
		return e.skipWords(start, node.Value)
	}
}

func (e editor) entryStart(parent *yaml.Node, i int) int {
	if parent.Kind == yaml.MappingNode {
		return e.start(parent.Content[2*i])
	}
	start := e.start(parent.Content[i])
	if isBlock(parent) {
		return max(bytes.LastIndexByte(e.text[:start], '-'), 0)
	}
	return start
}

func (e editor) entryEnd(parent *yaml.Node, i int) int {
	if parent.Kind == yaml.MappingNode && isAbsent(entryValue(parent, i)) {
		return e.skip(e.end(parent.Content[2*i]), upToColon)
	}
	return e.end(entryValue(parent, i))
}

func (e editor) skip(offset int, pattern *regexp.Regexp) int {
	return offset + len(pattern.Find(e.text[offset:]))
}

func (e editor) skipAnchor(offset int) int { return e.skip(offset, anchorsAndTags) }

// skipWords passes an unquoted scalar, whose text differs from its value only in white space.
func (e editor) skipWords(offset int, value string) int {
	for word := range strings.FieldsFuncSeq(value, func(r rune) bool { return strings.ContainsRune(whitespace, r) }) {
		rest := bytes.TrimLeft(e.text[offset:], whitespace)
		offset = min(len(e.text)-len(rest)+len(word), len(e.text))
	}
	return offset
}

func (e editor) lineStart(offset int) int { return bytes.LastIndexByte(e.text[:offset], '\n') + 1 }

func (e editor) lineEnd(offset int) int {
	if n := bytes.IndexByte(e.text[offset:], '\n'); n >= 0 {
		return offset + n
	}
	return len(e.text)
}
