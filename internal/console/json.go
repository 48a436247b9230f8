package console

import (
	"errors"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// Encode writes what an operation returned as JSON. Users' JSON keeps its numbers, its order and
// its repeated names, and a list or map is never null.
func Encode(value any) ([]byte, error) {
	text, err := json.Marshal(value, json.Deterministic(true), jsonv1.OmitEmptyWithLegacySemantics(true),
		jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true))
	if _, tooDeep := errors.AsType[*jsontext.SyntacticError](err); tooDeep { // the parts are valid, so only their depth can be wrong
		return nil, refuse(Invalid, "the reply would pass the limit of 10,000 levels of JSON nesting")
	}
	return text, err
}

// Decode reads an operation's arguments without taking any number through a float. It refuses a
// member that it does not know.
func Decode(text []byte, into any) error {
	err := json.Unmarshal(text, into, json.RejectUnknownMembers(true), jsontext.AllowDuplicateNames(true))
	if wrong, ok := errors.AsType[*json.SemanticError](err); ok {
		place := "'" + strings.TrimPrefix(string(wrong.JSONPointer), "/") + "'"
		if wrong.JSONPointer == "" {
			place = "the request"
		}
		switch {
		case errors.Is(err, json.ErrUnknownName):
			return refuse(Invalid, "%s is not a member of this request", place)
		case wrong.Err != nil:
			return refuse(Invalid, "%s: %v", place, wrong.Err)
		}
		return refuse(Invalid, "%s has the wrong type", place)
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return refuse(Invalid, "the request is not valid JSON at byte %d: %v", syntax.ByteOffset, syntax.Err)
	}
	return err
}
