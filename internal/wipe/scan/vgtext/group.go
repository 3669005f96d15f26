// Package vgtext parses the text in which LVM2 describes a volume group. The text is untrusted.
package vgtext

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Group is one version of a volume group.
type Group struct {
	Name string
	// ID has no dashes, and is empty if the text gives none.
	ID       string
	Sequence uint64
	// ExtentSize is in sectors of 512 bytes, and is not zero.
	ExtentSize uint64
	// Physicals are keyed by the names that stripes use.
	Physicals map[string]Physical
	Logicals  []Logical
}

// Physical is a physical volume.
type Physical struct {
	// ID has no dashes, as in the volume's label.
	ID string
	// Start is the sector of the first extent.
	Start uint64
}

// Logical is a logical volume.
type Logical struct {
	Name string
	// Segments are in order and do not overlap.
	Segments []Segment
}

// Segment is a run of a logical volume's extents.
type Segment struct {
	Type         string
	Start, Count uint64
	// StripeSize is in sectors, and is not zero if there are several stripes.
	StripeSize uint64
	// Stripes is empty unless the type is "striped", which is also how LVM stores a linear segment.
	Stripes []Stripe
	// Parts names the logical volumes that a segment of another type keeps its data and metadata in.
	Parts []string
}

// Stripe is where one share of a segment begins.
type Stripe struct {
	Physical string
	Extent   uint64
}

// Parse reads a volume group's metadata.
func Parse(text string) (*Group, error) {
	p := &parser{rest: text}

	sections := p.section("", 0).sections()
	if p.err != nil {
		return nil, p.err
	}

	if len(sections) != 1 {
		return nil, errors.New("the text does not describe one volume group")
	}

	group := p.group(sections[0])
	if p.err != nil {
		return nil, p.err
	}

	return group, nil
}

// number is 48 bits at most, so that sums of them cannot overflow.
func (p *parser) number(name, text string) uint64 {
	n, err := strconv.ParseUint(text, 10, 48)
	if err != nil {
		p.fail(fmt.Errorf("%s is %.20q, which is no count", name, text))
	}

	return n
}

func (p *parser) setting(n *node, name string) uint64 { return p.number(name, n.text(name)) }

func (p *parser) group(n *node) *Group {
	g := &Group{Name: n.name, Sequence: p.setting(n, "seqno"), ExtentSize: p.setting(n, "extent_size"), Physicals: map[string]Physical{}}

	g.ID = strings.ReplaceAll(n.text("id"), "-", "")

	if g.ExtentSize == 0 {
		p.fail(errors.New("extent_size is zero"))
	}

	for _, pv := range n.child("physical_volumes").sections() {
		g.Physicals[pv.name] = Physical{ID: strings.ReplaceAll(pv.text("id"), "-", ""), Start: p.setting(pv, "pe_start")}
	}

	logicals := map[string]bool{}
	for _, lv := range n.child("logical_volumes").sections() {
		logicals[lv.name] = true
	}

	for _, lv := range n.child("logical_volumes").sections() {
		logical := Logical{Name: lv.name}

		for _, seg := range lv.sections() {
			logical.Segments = append(logical.Segments, p.segment(seg, logicals))
		}

		slices.SortFunc(logical.Segments, func(a, b Segment) int { return cmp.Compare(a.Start, b.Start) })

		for i := 1; i < len(logical.Segments); i++ {
			if before := logical.Segments[i-1]; before.Start+before.Count > logical.Segments[i].Start {
				p.fail(fmt.Errorf("the segments of %.40q overlap", lv.name))
			}
		}

		g.Logicals = append(g.Logicals, logical)
	}

	return g
}

func (p *parser) segment(n *node, logicals map[string]bool) Segment {
	// Flags that older versions of LVM must refuse follow the type, after a plus.
	kind, _, _ := strings.Cut(n.text("type"), "+")
	seg := Segment{Type: kind, Start: p.setting(n, "start_extent"), Count: p.setting(n, "extent_count")}

	if kind != "striped" {
		seg.Parts = parts(n, kind, logicals)

		return seg
	}

	for values := n.child("stripes").values; len(values) >= 2; values = values[2:] {
		seg.Stripes = append(seg.Stripes, Stripe{Physical: values[0], Extent: p.number("a stripe's extent", values[1])})
	}

	if len(seg.Stripes) > 1 {
		seg.StripeSize = p.setting(n, "stripe_size")
	}

	if len(seg.Stripes) == 0 || (len(seg.Stripes) > 1 && seg.StripeSize == 0) {
		p.fail(errors.New("a striped segment has no stripes, or no stripe size"))
	}

	return seg
}

// parts takes any setting that names a logical volume, so that it serves for types that are yet to come.
func parts(n *node, kind string, logicals map[string]bool) (names []string) {
	for _, setting := range n.children {
		// A snapshot, or a record of checksums, leaves its origin an ordinary volume.
		if setting.name == "type" || setting.name == "tags" || (setting.name == "origin" && (kind == "snapshot" || kind == "integrity")) {
			continue
		}

		for _, value := range setting.values {
			if logicals[value] {
				names = append(names, value)
			}
		}
	}

	return names
}
