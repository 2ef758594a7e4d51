package vision

import (
	"context"
	"image"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
	"golang.org/x/text/unicode/norm"

	"github.com/countersign/countersign/actuate/vision/internal/ocr"
	"github.com/countersign/countersign/actuate/vision/internal/pixel"
)

// fold drops what pixels cannot show: the spaces, and the differences between
// characters that screen fonts draw alike. Everything else must match exactly.
func fold(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return -1
		case r == 'I' || r == '|':
			return 'l'
		case r == '‘' || r == '’':
			return '\''
		case r == '“' || r == '”':
			return '"'
		case r == '–' || r == '—' || r == '−':
			return '-'
		}
		return r
	}, norm.NFC.String(text))
}

func (s *sight) readAt(ctx context.Context, phrases []image.Rectangle, size ocr.Size) ([]string, error) {
	lines := make([]*image.Gray, len(phrases))
	for i, p := range phrases {
		// An edge is marked on the pixel before it, so the top and left have a margin already.
		lines[i] = s.frame.Crop(image.Rectangle{Min: p.Min, Max: p.Max.Add(image.Pt(1, 1))})
	}
	return s.reader.Read(ctx, lines, size)
}

// read returns the text of phrases. Where doubt says that a reading may be a
// slip, two more are taken, and they replace it only if they agree: taking
// whichever reading suits would give a wrong record three chances to pass.
func (s *sight) read(ctx context.Context, phrases []image.Rectangle, doubt func(string) bool) ([]string, error) {
	texts, err := s.readAt(ctx, phrases, ocr.Usual)
	for i, text := range texts {
		if !doubt(text) {
			continue
		}
		second, err := s.readAt(ctx, phrases[i:i+1], ocr.Large)
		if err != nil {
			return nil, err
		}
		if fold(second[0]) == fold(text) {
			continue
		}
		third, err := s.readAt(ctx, phrases[i:i+1], ocr.Small)
		if err != nil {
			return nil, err
		}
		if fold(second[0]) == fold(third[0]) {
			texts[i] = second[0]
		}
	}
	return texts, err
}

// nearly returns a doubt about readings that are a slip or two away from want.
func nearly(want string) func(string) bool {
	want = fold(want)
	return func(text string) bool {
		d := levenshtein.ComputeDistance(fold(text), want)
		return d > 0 && d <= 1+len(want)/8
	}
}

// stretch compares the shape of a phrase with the shape that text would have in
// an average font: 1 is the same, 2 twice as long.
func stretch(phrase image.Rectangle, text string) float64 {
	width, top, bottom := 0.0, 0.55, 0.0 // in ems
	for _, r := range text {
		switch {
		case strings.ContainsRune(" iIjl.,:;'!|", r):
			width += 0.3
		case strings.ContainsRune("frt-()/", r):
			width += 0.38
		case strings.ContainsRune("mwMW@%", r):
			width += 0.9
		case unicode.IsUpper(r):
			width += 0.68
		default:
			width += 0.6
		}
		if !strings.ContainsRune(" acegmnopqrsuvwxyz.,:;-", r) {
			top = 0.75
		}
		if strings.ContainsRune("gjpqyJQ,;()@_", r) {
			bottom = 0.2
		}
	}
	return float64(phrase.Dx()) / float64(max(1, phrase.Dy()-1)) / (width / (top + bottom))
}

// likely returns the phrases that have about the shape of text, best first.
// Reading only those is most of what makes OCR affordable.
func (s *sight) likely(text string, area image.Rectangle) []image.Rectangle {
	misfit := func(p image.Rectangle) float64 { return math.Abs(math.Log(stretch(p, text))) }
	slack := 0.4 + 1/float64(max(1, utf8.RuneCountInString(text)))
	phrases := slices.DeleteFunc(s.frame.Layout().PhrasesIn(area), func(p image.Rectangle) bool { return misfit(p) > slack })
	slices.SortStableFunc(phrases, func(a, b image.Rectangle) int { return int(1000 * (misfit(a) - misfit(b))) })
	return phrases
}

func (s *sight) cost(text string, area image.Rectangle) int {
	width := 0
	for _, p := range s.likely(text, area) {
		width += p.Dx()
	}
	return width
}

// places returns every phrase in an area that says text.
func (s *sight) places(ctx context.Context, text string, area image.Rectangle) ([]image.Rectangle, error) {
	places, err := s.saying(ctx, text, s.likely(text, area))
	if len(places) > 0 || err != nil {
		return places, err
	}
	return s.saying(ctx, text, s.spaced(text, area))
}

func (s *sight) saying(ctx context.Context, text string, phrases []image.Rectangle) ([]image.Rectangle, error) {
	texts, err := s.read(ctx, phrases, nearly(text))
	var places []image.Rectangle
	for i, got := range texts {
		// A label's colon and a required field's star are often no part of its name.
		if fold(got) == fold(text) || strings.TrimRight(fold(got), ":*") == fold(text) {
			places = append(places, phrases[i])
		}
	}
	return places, err
}

// spaced returns the runs of neighbouring phrases that have about the shape of
// text. The spaces of a fixed-width font are wide enough to split a phrase.
func (s *sight) spaced(text string, area image.Rectangle) []image.Rectangle {
	var runs []image.Rectangle
	phrases := s.frame.Layout().PhrasesIn(area)
	for i := 0; i < len(phrases); {
		run, first := phrases[i], i
		for i++; i < len(phrases) && pixel.SameLine(run, phrases[i]) && pixel.Gap(run, phrases[i]) <= run.Dy()*5/4; i++ {
			run = run.Union(phrases[i])
		}
		if fit := stretch(run, text); i > first+1 && fit > 0.6 && fit < 2 {
			runs = append(runs, run)
		}
	}
	return runs
}

// lacks returns the first of texts that an area does not show, or "".
func (s *sight) lacks(ctx context.Context, texts []string, area image.Rectangle) (string, error) {
	for _, text := range texts {
		if shown, err := s.shows(ctx, text, area); err != nil || !shown {
			return text, err
		}
	}
	return "", nil
}

// shows reports whether text is the whole of a phrase, or of a part that
// punctuation sets off, as in "Patient: Ann Lee".
func (s *sight) shows(ctx context.Context, text string, area image.Rectangle) (bool, error) {
	for few := range slices.Chunk(append(s.likely(text, area), s.spaced(text, area)...), 2) {
		if places, err := s.saying(ctx, text, few); len(places) > 0 || err != nil {
			return err == nil, err
		}
	}
	longer := slices.DeleteFunc(s.frame.Layout().PhrasesIn(area), func(p image.Rectangle) bool { return stretch(p, text) < 1 })
	texts, err := s.readAt(ctx, longer, ocr.Usual)
	parts := strings.NewReplacer(": ", "\n", " · ", "\n", " • ", "\n", " | ", "\n", " - ", "\n", " — ", "\n", " (", "\n", ")", "\n")
	return slices.ContainsFunc(texts, func(got string) bool {
		return slices.ContainsFunc(strings.Split(parts.Replace(got), "\n"), func(part string) bool { return fold(part) == fold(text) })
	}), err
}

// contains reports whether want is a run of whole words in an area's text.
func (s *sight) contains(ctx context.Context, want string, area image.Rectangle) (bool, error) {
	if fold(want) == "" {
		return true, nil
	}
	phrases := s.frame.Layout().PhrasesIn(area)
	for _, doubt := range []bool{false, true} {
		texts, err := s.read(ctx, phrases, func(text string) bool {
			return doubt && slices.ContainsFunc(strings.Fields(text), func(word string) bool {
				return slices.ContainsFunc(strings.Fields(want), func(w string) bool { return nearly(w)(word) })
			})
		})
		if err != nil || hasWords(strings.Fields(strings.Join(texts, " ")), fold(want)) {
			return err == nil, err
		}
	}
	return false, nil
}

// hasWords reports whether some run of words is want, give or take the
// punctuation around it.
func hasWords(words []string, want string) bool {
	for from := range words {
		run := ""
		for _, word := range words[from:] {
			run += fold(word)
			before, after, ok := strings.Cut(run, want)
			if ok && strings.Trim(before, `("'[#`) == "" && strings.Trim(after, `)"'].,:;!?`) == "" {
				return true
			}
			if len(run) > len(want)+4 {
				break
			}
		}
	}
	return false
}
