package web

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net/http"
	"path"
)

// assetTypes does not ask the machine, whose table of types may be wrong.
var assetTypes = map[string]string{".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".svg": "image/svg+xml"}

// Asset serves an embedded stylesheet, script or SVG picture to anyone, at /assets/ and the file's base name.
func (s *Site) Asset(fsys fs.FS, name string) {
	content, err := fs.ReadFile(fsys, name)
	if err != nil {
		panic(fmt.Sprintf("the asset %s is not embedded: %v", name, err))
	}
	tag := fmt.Sprintf(`"%x"`, sha256.Sum256(content))
	s.mux.HandleFunc("GET /assets/"+path.Base(name), func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", assetTypes[path.Ext(name)])
		w.Header().Set("Cache-Control", "no-cache")
		w.Header().Set("ETag", tag)
		http.ServeFileFS(w, r, fsys, name)
	})
}
