package api

import (
	"io/fs"
	"net/http"
	"strings"

	"github.com/garnish/garnish/web"
)

// servePage serves the bundle. The page has routes of its own, so any other path gives index.html.
func servePage(w http.ResponseWriter, r *http.Request) {
	name := strings.TrimPrefix(r.URL.Path, "/")
	info, err := fs.Stat(web.Files, name)
	found, asset := err == nil && !info.IsDir(), strings.HasPrefix(name, "assets/")
	switch {
	case !isOpen(r) || (asset && !found):
		noSuchRoute(w, r)
		return
	case asset: // its name holds a hash of its content
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	case !found:
		name = "index.html"
	}
	http.ServeFileFS(w, r, web.Files, name)
}

func noSuchRoute(w http.ResponseWriter, r *http.Request) {
	writeError(w, http.StatusNotFound, "there is no route "+r.Method+" "+r.URL.Path)
}
