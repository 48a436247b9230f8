package record

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"
)

// Quote returns text as a JSON string. Bytes that are not UTF-8 become U+FFFD.
func Quote(text string) JSON {
	quoted, _ := jsontext.AppendQuote(make([]byte, 0, len(text)+2), text) // the error only reports that replacement
	return quoted
}

// AppendText appends v as text: a string without its quotes and escapes, anything else as compact JSON.
func AppendText(dst []byte, v JSON) []byte {
	v = trimSpace(v)
	if KindOf(v) != String {
		return append(dst, Compact(v)...)
	}
	if bytes.IndexByte(v, '\\') < 0 {
		return append(dst, v[1:len(v)-1]...)
	}
	dst, _ = jsontext.AppendUnquote(dst, []byte(v)) // the error only reports a lone surrogate, which becomes U+FFFD
	return dst
}

// Compact returns v without the space between its tokens; v itself, if it has none.
func Compact(v JSON) JSON {
	var out []byte
	copied := 0
	for at := 0; at < len(v); {
		switch {
		case v[at] == '"':
			at, _ = skipString(v, at)
		case v[at] <= ' ':
			out = append(out, v[copied:at]...)
			at++
			copied = at
		default:
			at++
		}
	}
	if copied == 0 {
		return v
	}
	return append(out, v[copied:]...)
}
