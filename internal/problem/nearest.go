package problem

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// longestName bounds the quadratic comparison; no longer text is a mistyped name.
const longestName = 200

// Nearest returns the known name that is closest to name, or "" when none is close enough to be
// what the user meant.
func Nearest(name string, known []string) string {
	if len(name) > longestName {
		return ""
	}
	name = strings.ToLower(name)
	nearest, least := "", longestName
	for _, candidate := range known {
		lower := strings.ToLower(candidate)
		distance := levenshtein.ComputeDistance(name, lower)
		similar := distance <= max(2, len(name)/2) || len(name) > 2 && strings.Contains(lower, name)
		if similar && distance < least {
			nearest, least = candidate, distance
		}
	}
	return nearest
}
