// Package typed helps to read what people type by hand.
package typed

// Nearest returns the known word that takes the fewest edits to reach from word,
// and whether they are few enough to look like a slip of the fingers.
func Nearest[S ~string](word S, known []S) (nearest S, slip bool) {
	word = word[:min(len(word), 100)]
	fewest := -1
	for _, k := range known {
		if n := edits(string(word), string(k)); fewest < 0 || n < fewest {
			nearest, fewest = k, n
		}
	}
	return nearest, fewest >= 0 && fewest <= 2 && fewest < len(nearest)/2+1
}

// edits returns the Levenshtein distance between a and b, in bytes.
func edits(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
