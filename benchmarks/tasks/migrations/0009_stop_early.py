from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tasks", "0008_help_texts"),
    ]

    operations = [
        migrations.AddField(
            model_name="validation",
            name="may_stop_early",
            field=models.BooleanField(
                db_default=False,
                default=False,
                help_text="It is cancelled if most commits are being lost to one cause.",
            ),
        ),
    ]
