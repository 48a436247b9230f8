// Package web holds the built web console.
//
// The bundle under dist is committed, so that Go alone builds Garnish.
// `npm run build` in this folder rewrites it.
package web

import (
	"embed"
	"io/fs"
)

//go:embed dist
var bundle embed.FS

// Files is the bundle: index.html at its root, and files with a content hash in their names under assets.
var Files = mustSub(bundle, "dist")

func mustSub(files fs.FS, folder string) fs.FS {
	sub, err := fs.Sub(files, folder)
	if err != nil {
		panic(err)
	}
	return sub
}
