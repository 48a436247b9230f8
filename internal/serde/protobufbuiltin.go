package serde

import (
	"fmt"
	"strings"

	"github.com/bufbuild/protocompile"
	"google.golang.org/genproto/googleapis/type/calendarperiod"
	"google.golang.org/genproto/googleapis/type/color"
	"google.golang.org/genproto/googleapis/type/date"
	"google.golang.org/genproto/googleapis/type/datetime"
	"google.golang.org/genproto/googleapis/type/dayofweek"
	googledecimal "google.golang.org/genproto/googleapis/type/decimal"
	"google.golang.org/genproto/googleapis/type/expr"
	"google.golang.org/genproto/googleapis/type/fraction"
	"google.golang.org/genproto/googleapis/type/interval"
	"google.golang.org/genproto/googleapis/type/latlng"
	"google.golang.org/genproto/googleapis/type/money"
	"google.golang.org/genproto/googleapis/type/month"
	"google.golang.org/genproto/googleapis/type/phone_number"
	"google.golang.org/genproto/googleapis/type/postaladdress"
	"google.golang.org/genproto/googleapis/type/quaternion"
	"google.golang.org/genproto/googleapis/type/timeofday"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// The messages that are seen as something other than an object of their fields.
const (
	timestampMessage = "google.protobuf.Timestamp"
	durationMessage  = "google.protobuf.Duration"
	structMessage    = "google.protobuf.Struct"
	valueMessage     = "google.protobuf.Value"
	listMessage      = "google.protobuf.ListValue"
	nullEnum         = "google.protobuf.NullValue"
	decimalMessage   = "confluent.type.Decimal"
)

var protoTimestamps = timestamps(1e9)

// standsForField reports whether a message is seen as its only field.
func standsForField(message protoreflect.MessageDescriptor) bool {
	name := message.FullName()
	return message.Fields().Len() == 1 && name.Parent() == "google.protobuf" &&
		(name == structMessage || name == listMessage || message.Fields().Get(0).Name() == "value")
}

// Schemas import these files, like google/protobuf's, with no reference,
// because Confluent's registry has them built in.
var (
	googleTypes = []protoreflect.FileDescriptor{
		calendarperiod.File_google_type_calendar_period_proto, color.File_google_type_color_proto,
		date.File_google_type_date_proto, datetime.File_google_type_datetime_proto,
		dayofweek.File_google_type_dayofweek_proto, googledecimal.File_google_type_decimal_proto,
		expr.File_google_type_expr_proto, fraction.File_google_type_fraction_proto,
		interval.File_google_type_interval_proto, latlng.File_google_type_latlng_proto,
		money.File_google_type_money_proto, month.File_google_type_month_proto,
		phone_number.File_google_type_phone_number_proto, postaladdress.File_google_type_postal_address_proto,
		quaternion.File_google_type_quaternion_proto, timeofday.File_google_type_timeofday_proto,
	}
	confluentTypes = map[string]string{
		"confluent/meta.proto": `syntax = "proto3";`, // it defines only options, which are dropped
		"confluent/type/decimal.proto": `syntax = "proto3"; package confluent.type;
			message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }`,
		"confluent/type/variant.proto": `syntax = "proto3"; package confluent.type;
			message Variant { bytes metadata = 1; bytes value = 2; }`,
		"confluent/types/decimal.proto": `syntax = "proto3"; import public "confluent/type/decimal.proto";`,
	}
)

func builtInProto(name string) (protocompile.SearchResult, error) {
	if text, ok := confluentTypes[name]; ok {
		return protocompile.SearchResult{Source: strings.NewReader(text)}, nil
	}
	for _, file := range googleTypes {
		if file.Path() == name {
			return protocompile.SearchResult{Proto: protodesc.ToFileDescriptorProto(file)}, nil
		}
	}
	return protocompile.SearchResult{}, fmt.Errorf("the import %q is not among the schema's references", name)
}

// fieldOf finds a field of a well-known message.
func fieldOf(message protoreflect.Message, name protoreflect.Name) protoreflect.FieldDescriptor {
	return message.Descriptor().Fields().ByName(name)
}
