package record

import "slices"

// Shape validates the values of one topic faster, since most are alike but for some of their
// scalars. A text that has an earlier valid one's bytes between those places, and a valid scalar in
// each, is valid too; and comparing bytes is faster than parsing them. Any other text
// is parsed, so a Shape never changes a verdict.
//
// The zero Shape is ready for use, by one goroutine.
type Shape struct {
	// model is a valid text, and outline its outline.
	model   string
	outline outline
	scalars []scalar
	// runs are the parts of model around the scalars that vary.
	runs []run
	// read counts the texts since model was chosen.
	read int
	// misfits rises with each text that is parsed, and falls with each that fits.
	misfits int
}

type scalar struct {
	span
	// varies says that the scalar of this number has differed between two models.
	varies bool
}

type run struct {
	text  string
	start int
	// names counts the outline's names up to the run's end.
	names int
}

const (
	// These bound what is spent on a topic whose values are not alike: at mostMisfits the model
	// is given a rest.
	learnEvery   = 32
	mostMisfits  = 4 * learnEvery
	restLength   = 16 * mostMisfits
	largestModel = 16 << 10
)

// validate is the function of that name. A nil Shape only parses.
func (s *Shape) validate(text []byte, members *outline) error {
	if s == nil {
		return validate(text, members)
	}
	if s.misfits >= mostMisfits {
		s.misfits = (s.misfits + 1) % (mostMisfits + restLength)
		return validate(text, members)
	}
	if s.read++; s.fits(text, members) {
		s.misfits = max(s.misfits-1, 0)
		return nil
	}
	s.misfits++
	err := validate(text, members)
	if err == nil && s.read >= learnEvery && len(text) <= largestModel {
		s.learn(text, members)
	}
	return err
}

// fits sets the count of members only when it reports true. Like validate, it checks whole numbers
// and plain strings in line.
func (s *Shape) fits(text []byte, members *outline) bool {
	runs, at, name := s.runs, 0, 0
	for i := range runs {
		r := &runs[i]
		end := at + len(r.text)
		if end > len(text) || string(text[at:end]) != r.text {
			return false
		}
		for ; name < r.names; name++ {
			members.names[name] = s.outline.names[name] + uint16(at-r.start)
		}
		if end == len(text) {
			if i < len(runs)-1 {
				return false
			}
			members.count = s.outline.count
			return true
		}
		var ok bool
		switch c := text[end]; {
		case c-'1' < 9:
			if at = skipDigits(text, end+1); uint(at) < uint(len(text)) && text[at] == ',' {
				continue
			}
			at, ok = checkFraction(text, at)
		case c == '"':
			if at = skipPlain(text, end+1); uint(at) < uint(len(text)) && text[at] == '"' {
				at++
				continue
			}
			at, ok = checkStringFrom(text, at)
		case c == 't':
			at, ok = checkWord(text, end, "true")
		case c == 'f':
			at, ok = checkWord(text, end, "false")
		case c == 'n':
			at, ok = checkWord(text, end, "null")
		default:
			at, ok = checkNumber(text, end)
		}
		if !ok {
			return false
		}
	}
	return false
}

// learn makes a valid text the model.
func (s *Shape) learn(text []byte, members *outline) {
	earlier := s.scalars
	s.scalars, s.outline, s.read = s.scalars[:0], *members, 0
	for at := 0; at < len(text); {
		if c := text[at]; c <= ' ' || c == ',' || c == ':' || c|0x20 == '{' || c|0x20 == '}' {
			at++
			continue
		}
		found := scalar{span: span{at, skipValue(text, at)}}
		if at = skipSpace(text, found.end); at < len(text) && text[at] == ':' {
			continue
		}
		if n := len(s.scalars); n < len(earlier) {
			found.varies = earlier[n].varies || s.model[earlier[n].start:earlier[n].end] != string(found.of(text))
		}
		s.scalars = append(s.scalars, found)
	}
	s.model = string(text)
	s.cutRuns()
}

func (s *Shape) cutRuns() {
	start, names := 0, s.outline.names[:min(int(s.outline.count), len(s.outline.names))]
	s.runs = s.runs[:0]
	addRun := func(end int) {
		before, _ := slices.BinarySearch(names, uint16(end))
		s.runs = append(s.runs, run{s.model[start:end], start, before})
	}
	for _, found := range s.scalars {
		if found.varies {
			addRun(found.start)
			start = found.end
		}
	}
	addRun(len(s.model))
}
