package model

// A Vocabulary is a family of fields, such as health or energy.
type Vocabulary struct {
	Name   string // a token like a field's name; it becomes a folder in the pod
	Fields []Definition
	Shapes string // SHACL Core, as Turtle, that the claims must conform to
}

// A Definition says what a field is.
type Definition struct {
	Field Field
	// Class is the local name of the claims' RDF class in [Namespace]. A field
	// without one is declared, so that rules can name it, but has no claims.
	Class       string
	Label       string // in plain words, for the owner
	Coded       bool   // its claims carry codes, so has_code applies
	Identifying bool   // a value could single out the owner
}

const healthName = "health"

// Health returns the health vocabulary.
func Health() Vocabulary {
	return Vocabulary{
		Name: healthName,
		Fields: []Definition{
			{Field: AgeBand, Class: "AgeBand", Label: "age band"},
			{Field: Medications, Class: "Medication", Label: "medications", Coded: true},
			{Field: Conditions, Class: "Condition", Label: "conditions", Coded: true},
			{Field: Readmissions, Class: "Readmission", Label: "hospital readmissions"},
			{Field: Postcode, Label: "postcode", Identifying: true},
			{Field: BirthDate, Label: "date of birth", Identifying: true},
			{Field: Name, Label: "name", Identifying: true},
		},
	}
}
