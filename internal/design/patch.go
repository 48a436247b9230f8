package design

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/garnish/garnish/internal/problem"
	"github.com/garnish/garnish/internal/record"
)

// ErrNotInPlace means that a patch cannot be written without changing more than it says.
var ErrNotInPlace = errors.New("this part of the file cannot be changed alone (does an anchor share it?); make the change by hand")

// ApplyPatch applies a JSON Patch of add, replace and remove to a design's source.
//
// It edits the text, since writing the tree out again would lose blank lines,
// quoting and alignment. Each edit is then read back and compared with what the
// patch does to the JSON, so a layout that the editor misjudges gives
// ErrNotInPlace and never a wrong file.
func ApplyPatch(source []byte, patch []problem.Operation) ([]byte, error) {
	text := plainText(source)
	for len(patch) > 0 {
		before, failure := readDocument(text)
		if failure != nil {
			return nil, failure
		}
		step := patch[:1]
		if renames(before, patch) {
			step = patch[:2]
		}
		want, err := patched(before.json(), step)
		if err != nil {
			return nil, err
		}
		if text, err = edit(text, step, want); err != nil {
			return nil, err
		}
		patch = patch[len(step):]
	}
	if bytes.Contains(source, []byte("\r\n")) {
		text = bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))
	}
	if bytes.HasPrefix(source, byteOrderMark) {
		text = slices.Concat(byteOrderMark, text)
	}
	return text, nil
}

// renames reports a patch that starts by removing a member and adding its value under another name.
func renames(root *element, patch []problem.Operation) bool {
	if len(patch) < 2 || patch[0].Op != "remove" || patch[1].Op != "add" {
		return false
	}
	from, to := jsontext.Pointer(patch[0].Path), jsontext.Pointer(patch[1].Path)
	parent, _ := root.find(from.Parent())
	if from.Parent() != to.Parent() || parent == nil || parent.member(to.LastToken()) != nil {
		return false
	}
	old := parent.member(from.LastToken())
	value, err := json.Marshal(patch[1].Value)
	return old != nil && err == nil && sameJSON(old.value.json(), value)
}

func patched(document record.JSON, step []problem.Operation) (*element, error) {
	var operations jsonpatch.Patch
	for _, operation := range step {
		if !slices.Contains([]string{"add", "replace", "remove"}, operation.Op) || operation.Path == "" {
			return nil, fmt.Errorf("cannot apply '%s' at '%s'; a patch adds, replaces or removes a member", operation.Op, operation.Path)
		}
		value, err := json.Marshal(operation.Value)
		if err != nil {
			return nil, fmt.Errorf("the value for %s: %w", operation.Path, err)
		}
		op, path := record.Quote(operation.Op), record.Quote(operation.Path)
		operations = append(operations, jsonpatch.Operation{"op": &op, "path": &path, "value": (*json.RawMessage)(&value)})
	}
	options := jsonpatch.NewApplyOptions()
	options.SupportNegativeIndices = false
	result, err := operations.ApplyWithOptions(document, options)
	if err != nil {
		return nil, fmt.Errorf("the patch does not fit the design: %w", err)
	}
	root, failure := readDocument(result)
	if failure != nil {
		return nil, failure
	}
	return root, nil
}

func edit(text []byte, step []problem.Operation, want *element) ([]byte, error) {
	root, failure := parseSyntax(text)
	if failure != nil {
		return nil, failure
	}
	e := editor{text: text, root: root, isJSON: json.Valid(text)}
	var edited []byte
	if len(step) == 2 {
		edited = e.rename(jsontext.Pointer(step[0].Path), jsontext.Pointer(step[1].Path).LastToken())
	} else {
		edited = e.apply(step[0].Op, jsontext.Pointer(step[0].Path), want)
	}
	if got, failure := readDocument(edited); failure != nil || !sameJSON(got.json(), want.json()) {
		return nil, ErrNotInPlace
	}
	return edited, nil
}

// sameJSON ignores the order of members, but not the text of numbers.
func sameJSON(a, b record.JSON) bool {
	a, b = slices.Clone(a), slices.Clone(b)
	options := []jsontext.Options{jsontext.ReorderRawObjects(true), jsontext.AllowDuplicateNames(true)}
	return errors.Join((*jsontext.Value)(&a).Format(options...), (*jsontext.Value)(&b).Format(options...)) == nil && bytes.Equal(a, b)
}
