package inputfile

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/garnish/garnish/internal/record"
)

// headerLines is how far down the header may stand.
const headerLines = 100

// header is the row that names the columns.
//
// Neither its place nor the separator is guessed from counts of characters: the
// header is the widest row that has the key's name as a cell, under any
// separator. A title is narrower, and a wrong separator finds no such cell.
type header struct {
	offset    int
	line      int
	separator rune
	names     []string
	width     int // the names that are not empty
	key       int
}

func newCSVReader(source io.Reader, separator rune) *csv.Reader {
	reader := csv.NewReader(source)
	reader.Comma = separator
	reader.FieldsPerRecord = -1
	reader.TrimLeadingSpace = separator != '\t' // it would trim empty cells too
	return reader
}

// trimCells returns how many cells are not empty.
func trimCells(cells []string) (filled int) {
	for i, cell := range cells {
		if cells[i] = strings.TrimFunc(cell, isBlank); cells[i] != "" {
			filled++
		}
	}
	return filled
}

func findHeader(head []byte, key string) (header, error) {
	var found, widest header
	offset, number := 0, 0
	for line := range bytes.Lines(head) {
		if number++; number > headerLines {
			break
		}
		for _, separator := range ",;\t|" {
			names, err := newCSVReader(bytes.NewReader(head[offset:]), separator).Read()
			if err != nil || len(bytes.TrimSpace(line)) == 0 {
				continue
			}
			candidate := header{offset: offset, line: number, separator: separator, names: names, width: trimCells(names)}
			if candidate.width > widest.width {
				widest = candidate
			}
			if candidate.width > found.width && len(matchingNames(names, key)) > 0 {
				found = candidate
			}
		}
		offset += len(line)
	}
	switch {
	case found.width > 0:
		return found, found.settle(key)
	case bytes.IndexByte(head, 0) >= 0:
		return found, faultAt(1, "this is not UTF-8 text; if it is UTF-16, use --encoding utf-16")
	default:
		return found, faultAt(max(widest.line, 1), "no column is named '%s'%s", key, suggestion(key, widest.names))
	}
}

// settle finds the key's column, and refuses names that would make a row ambiguous.
func (h *header) settle(key string) error {
	seen := map[string]bool{}
	for _, name := range h.names {
		if name != "" && seen[name] {
			return faultAt(h.line, "two columns are named '%s'; rename one", name)
		}
		seen[name] = true
	}
	matches := matchingNames(h.names, key)
	if len(matches) > 1 {
		return faultAt(h.line, "both '%s' and '%s' could be the key; spell one exactly in --key", h.names[matches[0]], h.names[matches[1]])
	}
	h.key = matches[0]
	return nil
}

func (f File) readCSV(head []byte, emit func(Item) error) error {
	bareReturns := bytes.Contains(head, []byte("\r")) && !bytes.Contains(head, []byte("\r\n"))
	if bareReturns {
		head = bytes.ReplaceAll(head, []byte("\r"), []byte("\n"))
	}
	h, err := findHeader(head, f.Key)
	if err != nil {
		return err
	}
	t, err := f.open()
	if err != nil {
		return err
	}
	t.bareReturns = bareReturns
	if _, err := io.CopyN(io.Discard, t, int64(h.offset)); err != nil {
		return err
	}
	reader := newCSVReader(t, h.separator)
	reader.ReuseRecord = true
	for {
		t.pass(int64(h.offset) + reader.InputOffset())
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return h.explain(err)
		}
		// The header is skipped wherever it stands, since joined exports repeat it.
		if trimCells(cells) == 0 || slices.Equal(cells, h.names) {
			continue
		}
		line, _ := reader.FieldPos(0)
		item, err := h.row(h.line-1+line, cells)
		if err == nil {
			err = emit(item)
		}
		if err != nil {
			return err
		}
	}
}

func (h *header) row(line int, cells []string) (Item, error) {
	if len(cells) < len(h.names) && slices.ContainsFunc(h.names[len(cells):], func(name string) bool { return name != "" }) {
		return Item{}, faultAt(line, "this row has %d of the %d cells that the header on line %d has; add the missing ones, even if empty, or remove the row",
			len(cells), len(h.names), h.line)
	}
	data := []byte{'{'}
	for i, cell := range cells {
		named := i < len(h.names) && h.names[i] != ""
		if !named && cell != "" {
			return Item{}, faultAt(line, "cell %d ('%.40s') has no name in the header on line %d; name the column, or put a cell that holds %q in double quotes",
				i+1, cell, h.line, h.separator)
		}
		if named && i != h.key {
			data = appendMember(data, h.names[i], record.Quote(cell))
		}
	}
	if cells[h.key] == "" {
		return Item{}, faultAt(line, "the key '%s' is empty; fill it in, or remove the row", h.names[h.key])
	}
	return row(line, record.Quote(cells[h.key]), append(data, '}')), nil
}

func (h *header) explain(err error) error {
	var failure *csv.ParseError
	if !errors.As(err, &failure) {
		return err
	}
	line := h.line - 1 + failure.StartLine
	if errors.Is(err, csv.ErrBareQuote) {
		return faultAt(line, `a cell holds a double quote; put that cell in quotes and double the one inside, as in "19"" rack"`)
	}
	return faultAt(line, "a quoted cell is not closed, or there is text after its closing quote")
}
