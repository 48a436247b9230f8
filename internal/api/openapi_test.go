package api

import (
	"bytes"
	"encoding/json"
	"flag"
	"net/http"
	"os"
	"testing"
)

var update = flag.Bool("update", false, "write web/openapi.json")

func TestTheWebConsolesOpenAPIDocumentIsCurrent(t *testing.T) {
	const path = "../../web/openapi.json"
	want, err := json.MarshalIndent(addREST(http.NewServeMux(), nil), "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	want = append(want, '\n')
	if *update {
		if err := os.WriteFile(path, want, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); err != nil || !bytes.Equal(got, want) {
		t.Errorf("web/openapi.json is stale (%v); run: go test ./internal/api -run OpenAPI -update", err)
	}
}
