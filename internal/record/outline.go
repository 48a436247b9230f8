package record

import "math"

// outline says where the members of an object start. Validation finds that on its way, and it
// spares each path a pass over the whole value: since the last of a repeated name counts, a search
// cannot stop at the first match.
//
// It holds for one slice only, so a node that replaces the value need not know of it. A [Path]'s
// edits move it on to the value that they return.
type outline struct {
	first  *byte
	length uint16
	count  uint16
	// names are the offsets of the names' opening quotes.
	names [26]uint16
}

// ReadJSON validates text and makes it the record's value. like may be nil.
func (r *Record) ReadJSON(text []byte, like *Shape) error {
	r.outline = outline{}
	if err := like.validate(text, &r.outline); err != nil {
		return err
	}
	r.Value = text
	r.outline.bind(text)
	return nil
}

// bind makes the outline that of text, if it can hold it.
func (o *outline) bind(text JSON) {
	if o.first = nil; len(text) <= math.MaxUint16 && o.count > 0 && int(o.count) <= len(o.names) {
		o.first, o.length = &text[0], uint16(len(text))
	}
}

// follow moves the outline from old to edited, which differs from it only at changed. That is a
// member which is gone, a place inside one member, or the place of one new last member.
func (o *outline) follow(old, edited JSON, changed span, addsMember bool) {
	if !o.describes(old) {
		return
	}
	kept := o.names[:0]
	for _, at := range o.names[:o.count] {
		if int(at) >= changed.end {
			kept = append(kept, at+uint16(len(edited)-len(old)))
		} else if int(at) < changed.start {
			kept = append(kept, at)
		}
	}
	if o.count = uint16(len(kept)); addsMember {
		o.note(changed.start + len(","))
	}
	o.bind(edited)
}

// followWrite is follow for what [Path.appendAt] made of old.
func (o *outline) followWrite(old, edited JSON, place span, missing []step) {
	switch whole := place.end-place.start == len(old); {
	case !whole:
		o.follow(old, edited, place, false)
	case len(missing) > 0 && o.describes(old):
		o.follow(old, edited, span{appendPoint(old), appendPoint(old)}, true)
	}
}

// note adds a member of the outermost object.
func (o *outline) note(at int) {
	if o == nil || int(o.count) > len(o.names) {
		return
	}
	if int(o.count) < len(o.names) {
		o.names[o.count] = uint16(at)
	}
	o.count++
}

func (o *outline) describes(v JSON) bool {
	return o != nil && len(v) > 0 && len(v) == int(o.length) && &v[0] == o.first
}

// find is step.find for the object that the outline describes.
func (o *outline) find(s *step, object JSON) span {
	best, bestAt, start := noMatch, 0, 0
	for i := int(o.count) - 1; i >= 0 && best != exactMatch; i-- {
		at := int(o.names[i])
		if s.rulesOut(object[at+1]) {
			continue
		}
		name, end := nameAt(object, at)
		if m := s.match(name); m > best {
			best, bestAt, start = m, i, end
		}
	}
	if best == noMatch {
		return span{}
	}
	return o.value(bestAt, start, object)
}

// value gives that of member i, whose name ends at nameEnd. It ends before the comma that leads
// to the next name, or before the closing brace.
func (o *outline) value(i, nameEnd int, object JSON) span {
	end := len(object)
	if i+1 < int(o.count) {
		end = int(o.names[i+1])
	}
	return span{valueAfter(object, nameEnd), skipSpaceBack(object, skipSpaceBack(object, end)-1)}
}

// findMember is the function of that name. scanned is how many bytes it passed over.
func (o *outline) findMember(object JSON, name string) (member span, scanned int) {
	if !o.describes(object) {
		return findMember(object, name), len(object)
	}
	s := step{name: []byte(name), exact: true, ascii: true}
	return o.find(&s, object), 0
}

// Member is the function of that name for the record's value. scanned is how many bytes it passed over.
func (r *Record) Member(name string) (member JSON, scanned int) {
	found, scanned := r.outline.findMember(r.Value, name)
	return found.of(r.Value), scanned
}
