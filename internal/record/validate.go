package record

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"unicode/utf8"
)

// MaxDepth is how deep JSON may nest.
const MaxDepth = 10_000

// Validate reports why text is not one JSON value in UTF-8. Member names may repeat.
//
// Every record passes through here, so this is a flat loop that allocates nothing on ordinary input;
// a fuzz test holds it to the verdicts of the standard decoder.
func Validate(text []byte) error { return validate(text, nil) }

func validate(text []byte, members *outline) error {
	var shallow [64]byte
	closers := shallow[:0]
	var at int
	var ok bool
value:
	for {
		if at = skipSpace(text, at); at == len(text) {
			return syntaxError(text, at)
		}
		switch c := text[at]; c {
		case '"':
			at, ok = checkString(text, at)
		case '{', '[':
			if len(closers) == MaxDepth {
				return fmt.Errorf("JSON is nested more than %d levels deep, which is the limit", MaxDepth)
			}
			closer := c + 2 // in ASCII, '}' and ']' come two after their openers
			if at = skipSpace(text, at+1); at < len(text) && text[at] == closer {
				at, ok = at+1, true
				break
			}
			closers = append(closers, closer)
			if ok = true; c == '{' {
				if len(closers) == 1 {
					members.note(at)
				}
				at, ok = checkName(text, at)
			}
			if ok {
				continue
			}
		case 't':
			at, ok = checkWord(text, at, "true")
		case 'f':
			at, ok = checkWord(text, at, "false")
		case 'n':
			at, ok = checkWord(text, at, "null")
		default:
			at, ok = checkNumber(text, at)
		}
		for ok {
			at = skipSpace(text, at)
			if len(closers) == 0 && at == len(text) {
				return nil
			}
			if len(closers) == 0 || at == len(text) {
				break
			}
			closer := closers[len(closers)-1]
			switch text[at] {
			case closer:
				at, closers = at+1, closers[:len(closers)-1]
			case ',':
				if at = skipSpace(text, at+1); closer == '}' {
					if len(closers) == 1 {
						members.note(at)
					}
					at, ok = checkName(text, at)
				}
				if ok {
					continue value
				}
			default:
				ok = false
			}
		}
		return syntaxError(text, at)
	}
}

// SyntaxError says where a text stops being JSON.
type SyntaxError struct {
	// Offset counts bytes from 0.
	Offset int
	Cause  string
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("not JSON: %s at byte %d", e.Cause, e.Offset+1)
}

func syntaxError(text []byte, at int) error {
	if len(bytes.TrimSpace(text)) == 0 {
		return errors.New("not JSON: it is empty")
	}
	if at >= len(text) {
		return &SyntaxError{Offset: len(text) - 1, Cause: "it ends too early"}
	}
	r, size := utf8.DecodeRune(text[at:])
	if r == utf8.RuneError && size == 1 {
		return &SyntaxError{Offset: at, Cause: fmt.Sprintf("0x%02X is not UTF-8", text[at])}
	}
	return &SyntaxError{Offset: at, Cause: fmt.Sprintf("unexpected %q", r)}
}

// Each check function takes the offset of a token, and returns the offset after it or that of the fault.

func checkName(text []byte, at int) (int, bool) {
	if at == len(text) || text[at] != '"' {
		return at, false
	}
	at, ok := checkString(text, at)
	if !ok {
		return at, false
	}
	if at = skipSpace(text, at); at == len(text) || text[at] != ':' {
		return at, false
	}
	return at + 1, true
}

func checkWord(text []byte, at int, word string) (int, bool) {
	for i := range len(word) {
		if at+i == len(text) || text[at+i] != word[i] {
			return at + i, false
		}
	}
	return at + len(word), true
}

func checkNumber(text []byte, at int) (int, bool) {
	if text[at] == '-' {
		at++
	}
	ok := true
	if at < len(text) && text[at] == '0' {
		at++
	} else {
		at, ok = checkDigits(text, at)
	}
	if ok && at < len(text) && text[at] == '.' {
		at, ok = checkDigits(text, at+1)
	}
	if ok && at < len(text) && text[at]|0x20 == 'e' {
		if at++; at < len(text) && (text[at] == '+' || text[at] == '-') {
			at++
		}
		at, ok = checkDigits(text, at)
	}
	return at, ok
}

func checkDigits(text []byte, at int) (int, bool) {
	start := at
	for at < len(text) && text[at]-'0' < 10 {
		at++
	}
	return at, at > start
}

// Eight bytes are tested at once: (x - ones) &^ x & highs has its lowest bit in x's first zero byte.
const (
	ones  = 0x0101010101010101
	highs = 0x8080808080808080
)

func checkString(text []byte, at int) (int, bool) {
	for at++; ; {
		for at+8 <= len(text) {
			word := binary.LittleEndian.Uint64(text[at:])
			special := (word | (word - ones*' ') | ((word ^ ones*'"') - ones) | ((word ^ ones*'\\') - ones)) & highs
			if special != 0 {
				at += bits.TrailingZeros64(special) >> 3
				break
			}
			at += 8
		}
		if at >= len(text) {
			return at, false
		}
		switch c := text[at]; {
		case c == '"':
			return at + 1, true
		case c == '\\':
			size := escapeSize(text[at:])
			if size == 0 {
				return at + 1, false
			}
			at += size
		case c < ' ':
			return at, false
		case c < utf8.RuneSelf:
			at++
		default:
			r, size := utf8.DecodeRune(text[at:])
			if r == utf8.RuneError && size == 1 {
				return at, false
			}
			at += size
		}
	}
}

// escapeSize returns the length of the escape that text starts with, or 0 for a bad one.
func escapeSize(text []byte) int {
	switch {
	case len(text) >= 2 && bytes.IndexByte([]byte(`"\/bfnrt`), text[1]) >= 0:
		return 2
	case len(text) >= 6 && text[1] == 'u' && len(bytes.TrimLeft(text[2:6], "0123456789abcdefABCDEF")) == 0:
		return 6
	}
	return 0
}
