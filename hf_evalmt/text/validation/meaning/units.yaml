# Units that the meaning checks recognize after a number, by CLDR identifier. CLDR supplies their names.
# A value in the base unit of its dimension is `value * factor + offset`. A correct conversion is not a violation.
units:
  length-millimeter: {factor: 0.001}
  length-centimeter: {factor: 0.01}
  length-meter: {factor: 1}
  length-kilometer: {factor: 1000}
  length-inch: {factor: 0.0254}
  length-foot: {factor: 0.3048}
  length-yard: {factor: 0.9144}
  length-mile: {factor: 1609.344}
  length-nautical-mile: {factor: 1852}
  area-square-centimeter: {factor: 0.0001}
  area-square-meter: {factor: 1}
  area-square-kilometer: {factor: 1000000}
  area-square-inch: {factor: 0.00064516}
  area-square-foot: {factor: 0.09290304}
  area-square-yard: {factor: 0.83612736}
  area-square-mile: {factor: 2589988.11}
  area-acre: {factor: 4046.856}
  area-hectare: {factor: 10000}
  volume-milliliter: {factor: 0.001}
  volume-liter: {factor: 1}
  volume-cubic-meter: {factor: 1000}
  volume-cubic-foot: {factor: 28.3168}
  volume-pint: {factor: 0.473176}
  volume-gallon: {factor: 3.78541}
  mass-microgram: {factor: 0.000001}
  mass-milligram: {factor: 0.001}
  mass-gram: {factor: 1}
  mass-kilogram: {factor: 1000}
  mass-tonne: {factor: 1000000}
  mass-ounce: {factor: 28.3495}
  mass-pound: {factor: 453.592}
  duration-millisecond: {factor: 0.001}
  duration-second: {factor: 1}
  duration-minute: {factor: 60}
  duration-hour: {factor: 3600}
  duration-day: {factor: 86400}
  duration-week: {factor: 604800}
  duration-month: {factor: 2629746}
  duration-year: {factor: 31556952}
  speed-kilometer-per-hour: {factor: 1}
  speed-mile-per-hour: {factor: 1.609344}
  speed-meter-per-second: {factor: 3.6}
  temperature-celsius: {factor: 1}
  temperature-fahrenheit: {factor: 0.555556, offset: -17.7778}
  digital-bit: {factor: 0.125}
  digital-byte: {factor: 1}
  digital-kilobyte: {factor: 1000}
  digital-megabit: {factor: 125000}
  digital-megabyte: {factor: 1000000}
  digital-gigabit: {factor: 125000000}
  digital-gigabyte: {factor: 1000000000}
  digital-terabyte: {factor: 1000000000000}
  frequency-hertz: {factor: 1}
  frequency-kilohertz: {factor: 1000}
  frequency-megahertz: {factor: 1000000}
  frequency-gigahertz: {factor: 1000000000}
  power-watt: {factor: 1}
  power-kilowatt: {factor: 1000}
  power-megawatt: {factor: 1000000}
  electric-volt: {}
  electric-ampere: {}
  electric-milliampere: {}
  graphics-pixel: {}
  concentr-percent: {}

# ISO 4217 codes, each with the symbol that may denote it.
currencies:
  {USD: $, AUD: $, CAD: $, BRL: $, EUR: €, GBP: £, JPY: ¥, CNY: ¥, INR: ₹, KRW: ₩, RUB: ₽, TRY: ₺,
   CHF: null, CZK: null, DKK: null, NOK: null, PLN: null, RON: null, SEK: null}

# English abbreviations that are ordinary words in some language, so are not units in any.
ambiguous_symbols: [in, a, d, j, y, w, t, s, h, ha, mi, ac, gal, pt, г, с, л, м., an, u, o]
