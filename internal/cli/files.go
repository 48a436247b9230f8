package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/garnish/garnish/internal/inputfile"
)

// newLineEncoder writes JSON Lines, with raw values as they are.
func newLineEncoder(out io.Writer) *json.Encoder {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	return encoder
}

// replaceFile leaves either the old content or the new, with the same permissions, and follows a link.
func replaceFile(path string, content []byte) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() || info.Mode().Perm()&0o200 == 0 {
		return errors.New("it is not a writable file")
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".garnish-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(content)
	if err := errors.Join(err, draft.Chmod(info.Mode().Perm()), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}

// withInput opens an input file, or standard input for "-", and names it in a fault.
// A pipe is copied to a temporary file, since an input is read more than once.
func withInput(ctx context.Context, path string, use func(inputfile.File) error) error {
	content, name := os.Stdin, "standard input"
	if path != "-" {
		opened, err := os.Open(path)
		if err != nil {
			return err
		}
		defer opened.Close()
		content, name = opened, path
	}
	if info, err := content.Stat(); err != nil || !info.Mode().IsRegular() {
		copied, err := os.CreateTemp("", "garnish-input-*")
		if err != nil {
			return err
		}
		defer os.Remove(copied.Name())
		defer copied.Close()
		if err := copyUntil(ctx, copied, content); err != nil {
			return fmt.Errorf("reading %s: %w", name, err)
		}
		content = copied
	}
	err := use(inputfile.File{Content: content, Name: name})
	if fault := (*inputfile.Fault)(nil); errors.As(err, &fault) {
		return fmt.Errorf("%s: %s", name, forTerminal(err.Error()))
	}
	return err
}

// copyUntil gives up on a read that blocks, as one from a terminal does; the process is about to end.
func copyUntil(ctx context.Context, to io.Writer, from io.Reader) error {
	done := make(chan error, 1)
	go func() {
		_, err := io.Copy(to, from)
		done <- err
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return errInterrupted
	}
}
