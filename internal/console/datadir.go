package console

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/garnish/garnish/internal/engine"
)

// ErrDataDirInUse means that another console holds the data-dir.
var ErrDataDirInUse = errors.New("another console is using it; give each a data-dir of its own")

// dataDir is the console's hold on garnish.data-dir.
type dataDir struct {
	root string
	lock *flock.Flock
	// instance stays the same over restarts, so a console replaces its own earlier reports at once.
	instance string
}

func openDataDir(root string) (*dataDir, error) {
	d := &dataDir{root: root, lock: flock.New(filepath.Join(root, "console", "lock"))}
	if err := d.open(); err != nil {
		d.close()
		return nil, fmt.Errorf("garnish.data-dir '%s' cannot be used: %w", root, err)
	}
	return d, nil
}

func (d *dataDir) open() error {
	if err := os.MkdirAll(filepath.Join(d.root, "console", "deletions"), 0o750); err != nil {
		return err
	}
	locked, err := d.lock.TryLock()
	if err != nil {
		return err
	}
	if !locked {
		return ErrDataDirInUse
	}
	path := filepath.Join(d.root, "console", "instance")
	if d.instance, err = readWord(path); err != nil || d.instance != "" {
		return err
	}
	d.instance = newInstanceID()
	return os.WriteFile(path, []byte(d.instance+"\n"), 0o600)
}

func (d *dataDir) close() {
	_ = d.lock.Close() // the lock ends with the process at the latest
}

// applyDeletion erases a stream's checkpoints unless this data-dir has seen its latest deletion.
func (d *dataDir) applyDeletion(e entry) error {
	path := filepath.Join(d.root, "console", "deletions", e.Name)
	seen, err := readWord(path)
	if err != nil || e.Deletion == "" || seen == e.Deletion {
		return err
	}
	if err := engine.EraseCheckpoints(d.root, e.Name); err != nil {
		return err
	}
	// Were this lost in a crash, the next start would erase the new stream's checkpoints.
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, e.Deletion)
	return errors.Join(err, file.Sync(), file.Close())
}

// readWord returns "" for a file that does not exist.
func readWord(path string) (string, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return strings.TrimSpace(string(content)), err
}

func newInstanceID() string {
	host, err := os.Hostname()
	if err != nil {
		host = "console"
	}
	return host + "-" + strings.ToLower(rand.Text()[:6])
}
