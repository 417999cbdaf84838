owner: stan
default: decline
tags: [heart-health]

trust:
  issuers: [hospital.example]
  auditors: [audit.example]
  ethics: [ethics.example]
  payments: [payments.example]

negotiation:
  join_collectives: true

privacy:
  max_epsilon: 2
  budget: 8

rules:
  - decision: decline
    match: {purpose: marketing}

  - decision: join
    match:
      purpose: research
      ethics_approved: true
    allow_fields: [age_band, conditions, medications, readmissions]
    deny_fields: [postcode]
    min_price_usd: 4.50
    retention: P30D
    grant_hours: 24

  - decision: ask
    match: {purpose: research}
