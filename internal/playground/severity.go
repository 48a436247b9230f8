package playground

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/garnish/garnish/internal/record"
	"github.com/garnish/garnish/internal/service"
)

const (
	severityName    = "severity"
	severityLatency = 100 * time.Millisecond
	standInNotice   = "a stand-in: it waits 100 ms and answers by keyword"
)

type rating struct {
	Severity   string  `json:"severity"`
	Confidence float64 `json:"confidence"`
	keywords   []string
}

// ratings are tried in order. The last has no keywords, and takes the rest.
var ratings = []rating{
	{"critical", 0.9, []string{"code execution", "unauthenticated", "backdoor"}},
	{"high", 0.8, []string{"overflow", "use after free", "use-after-free", "injection", "privilege", "bypass"}},
	{"medium", 0.7, []string{"denial of service", "cross-site", "leak", "crash", "traversal"}},
	{"low", 0.5, nil},
}

func declareSeverity(url string) service.Declaration {
	d := service.Declare(severityName, url)
	d.AnswerExample = record.JSON(`{"severity":"high","confidence":0.8}`)
	return d
}

func serveSeverity(w http.ResponseWriter, request *http.Request) {
	w.Header().Set("Garnish-Notice", standInNotice)
	body, err := io.ReadAll(request.Body)
	if err != nil || record.Validate(body) != nil {
		http.Error(w, "POST any JSON. This service is "+standInNotice+".", http.StatusBadRequest)
		return
	}
	select {
	case <-time.After(severityLatency):
	case <-request.Context().Done():
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(rate(strings.ToLower(string(appendText(nil, body)))))
}

func rate(text string) rating {
	for _, r := range ratings {
		if slices.ContainsFunc(r.keywords, func(keyword string) bool { return strings.Contains(text, keyword) }) {
			return r
		}
	}
	return ratings[len(ratings)-1]
}

// appendText gathers every string in a value, but not the names of its members.
func appendText(text []byte, value record.JSON) []byte {
	if record.KindOf(value) == record.String {
		return append(record.AppendText(text, value), '\n')
	}
	for element := range record.Elements(value) {
		text = appendText(text, element)
	}
	for _, member := range record.Members(value) {
		text = appendText(text, member)
	}
	return text
}
