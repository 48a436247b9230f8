package broker

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// Classpath resolves the dependencies of a Maven project, downloading them the first time.
// The result is kept in the user's cache folder, since Maven takes seconds to start.
func Classpath(ctx context.Context, pom []byte) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	cache = filepath.Join(cache, "garnish")
	kept := filepath.Join(cache, fmt.Sprintf("%x.classpath", sha256.Sum256(pom)))
	if classpath, err := os.ReadFile(kept); err == nil && !slices.ContainsFunc(filepath.SplitList(string(classpath)), isMissing) {
		return string(classpath), nil
	}

	if err := os.MkdirAll(cache, 0o755); err != nil {
		return "", err
	}
	project, err := os.MkdirTemp(cache, "maven-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(project)
	if err := os.WriteFile(filepath.Join(project, "pom.xml"), pom, 0o644); err != nil {
		return "", err
	}
	maven := exec.CommandContext(ctx, "mvn", "--batch-mode", "--quiet", "dependency:build-classpath", "-Dmdep.outputFile=classpath")
	maven.Dir = project
	if output, err := maven.CombinedOutput(); err != nil {
		return "", fmt.Errorf("resolve jars with Maven (make tools installs it): %w\n%s", err, output)
	}
	if err := os.Rename(filepath.Join(project, "classpath"), kept); err != nil {
		return "", err
	}
	classpath, err := os.ReadFile(kept)
	return string(classpath), err
}

func isMissing(path string) bool {
	_, err := os.Stat(path)
	return err != nil
}
