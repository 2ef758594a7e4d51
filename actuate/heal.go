package actuate

import "image"

// A Heal says how a target looks now that it was found below its first rung.
// Each is reported once, by the first dispatch that meets it.
type Heal struct {
	// Asset is the path of the target's recorded image in the bundle.
	Asset string `json:"asset"`
	Rung  string `json:"rung"`
	// Was and Now are its accessible name, if that has changed.
	Was string `json:"was,omitempty"`
	Now string `json:"now,omitempty"`
	// Box and Landmarks are in the coordinates of its new image.
	Box       image.Rectangle            `json:"box"`
	Landmarks map[string]image.Rectangle `json:"landmarks,omitempty"`
}

// Images returns the names of the heal's two images in its report.
func (h Heal) Images() (before, after string) {
	return h.Asset + " as recorded", h.Asset + " as healed"
}
