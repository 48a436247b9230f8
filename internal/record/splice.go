package record

import "slices"

// WithMember returns value with the member set: in place of the last one of that name, or else at
// the end. Anything but an object is wrapped first, as {"value": …}.
func WithMember(value JSON, name string, member JSON) JSON {
	return (&Record{Value: value}).WithMember(name, member)
}

// WithMember is the function of that name for the record's value.
func (r *Record) WithMember(name string, member JSON) JSON {
	value := AsObject(r.Value)
	if member == nil {
		member = JSON("null")
	}
	if old, _ := r.outline.findMember(value, name); old.exists() {
		return slices.Concat(value[:old.start], member, value[old.end:])
	}
	quoted := Quote(name)
	at := appendPoint(value)
	out := make([]byte, 0, len(value)+len(quoted)+len(member)+2)
	out = append(append(appendComma(append(out, value[:at]...)), quoted...), ':')
	return append(append(out, member...), value[at:]...)
}

// AsObject returns an object as it is, and anything else as {"value": …}.
func AsObject(value JSON) JSON {
	if KindOf(value) == Object {
		return value
	}
	if value == nil {
		value = JSON("null")
	}
	return slices.Concat(JSON(`{"value":`), trimSpace(value), JSON("}"))
}

// appendPoint returns the offset after an object's last member, or after its brace if it has none.
func appendPoint(object JSON) int {
	return skipSpaceBack(object, skipSpaceBack(object, len(object))-1)
}

// appendComma appends the comma that the next member or element needs, unless it is the first.
func appendComma(dst []byte) []byte {
	if last := dst[len(dst)-1]; last == '{' || last == '[' {
		return dst
	}
	return append(dst, ',')
}
