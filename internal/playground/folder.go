package playground

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

const stateFormat = 1

// folder is the playground's place inside data-dir. What --reset erases is all under kept/,
// so the starter files beside it, which the user may have edited, are safe.
type folder struct {
	path  string
	lock  *flock.Flock
	state state
}

// state is what one start tells the next. Its format also covers the rest of kept/.
type state struct {
	Format int `json:"format"`
	// Deployed are the examples that have been deployed once. From then on they are the user's.
	Deployed []string `json:"deployed"`
	// Addresses are tried first, so that settings exported in another terminal outlive a restart.
	RegistryAddress string `json:"registry-address"`
	SeverityAddress string `json:"severity-address"`
}

func openFolder(dataDir string, reset bool) (*folder, error) {
	path, err := filepath.Abs(filepath.Join(dataDir, "playground"))
	if err == nil {
		err = os.MkdirAll(path, 0o750)
	}
	if err != nil {
		return nil, fmt.Errorf("garnish.data-dir: %w", err)
	}
	f := &folder{path: path, lock: flock.New(filepath.Join(path, "lock")), state: state{Format: stateFormat}}
	if locked, err := f.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("garnish.data-dir: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("another playground is using %s; stop it, or give this one its own garnish.data-dir", path)
	}
	if err := f.load(reset); err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

func (f *folder) load(reset bool) error {
	if reset {
		if err := os.RemoveAll(f.kept("")); err != nil {
			return err
		}
	}
	text, err := os.ReadFile(f.kept("state.json"))
	if errors.Is(err, fs.ErrNotExist) {
		return os.MkdirAll(f.kept(""), 0o750)
	}
	if err == nil {
		err = json.Unmarshal(text, &f.state)
	}
	if f.state.Format > stateFormat {
		return fmt.Errorf("%s has format %d, and this version of Garnish reads up to %d; use a newer one, or --reset to erase it", f.kept(""), f.state.Format, stateFormat)
	}
	return f.unreadable(err)
}

// unreadable adds the way out to an error from reading what was kept.
func (f *folder) unreadable(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the playground's data in %s cannot be read (%w); --reset erases it", f.kept(""), err)
}

func (f *folder) kept(name string) string { return filepath.Join(f.path, "kept", name) }

func (f *folder) saveState() error { return writeJSON(f.kept("state.json"), f.state) }

// writeJSON replaces a file in one step.
func writeJSON(path string, value any) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", append(text, '\n'), 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func (f *folder) close() { _ = f.lock.Unlock() }
